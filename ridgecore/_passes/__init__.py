"""Rows to a summary: plan, accumulate and factor, with a file for each route."""
