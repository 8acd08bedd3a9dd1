"""LAPACK, small dense systems, extended numbers and scratch memory."""
