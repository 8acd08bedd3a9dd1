include "interface.pxi"
