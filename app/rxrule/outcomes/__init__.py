"""One file an outcome family."""
