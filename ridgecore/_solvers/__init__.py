"""A summary and a penalty to coefficients."""
