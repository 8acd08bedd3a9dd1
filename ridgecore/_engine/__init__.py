"""Rows to summaries and back: the one place that picks a route or repeats a pass."""
