"""Least squares and ridge under constraints, written once for three kinds of number."""
