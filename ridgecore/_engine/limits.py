"""The sizes past which a call is refused."""

MAX_DEGREE = 100  # The moment kernel has room for no more.
MAX_SQUARE = 20_000  # A matrix of 3.2 GB.
MAX_TERMS = 10_000_000
