"""Ridge in more digits than float64 has."""
