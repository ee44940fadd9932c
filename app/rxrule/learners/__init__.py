"""The tuned numerical kernels, each written once."""
