FIT_STRIDED: int
DTYPES: dict[str, int]
