"""Small matrices only: bases, summaries and the solvers."""
