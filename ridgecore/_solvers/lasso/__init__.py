"""The lasso and the elastic net, written once for three kinds of number."""
