include "lasso_interface.pxi"
