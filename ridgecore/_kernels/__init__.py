"""The only code that reads rows: vector kernels, built once per instruction set."""
