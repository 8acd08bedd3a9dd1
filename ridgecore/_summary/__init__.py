"""The summary of the rows, its bases, and how summaries merge."""
