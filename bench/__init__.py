"""Benchmarks of ridgecore beside its peers. Run ``python -m bench --help`` in the checkout."""
