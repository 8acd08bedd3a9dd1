cpdef enum:
    MAX_DEGREE = 100  # Kernels keep this many terms on the stack.
    MAX_SQUARE = 20_000  # A matrix of 3.2 GB.
    MAX_TERMS = 10_000_000
    REFINED_ROWS = 256  # Single fits of up to this many are refined in extra precision.
