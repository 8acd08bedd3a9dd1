"""The public calls: check, call, wrap."""
