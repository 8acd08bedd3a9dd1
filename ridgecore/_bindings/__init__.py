"""Where Python meets Cython: records, threads and the loop over fits."""
