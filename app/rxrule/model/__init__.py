"""A fitted model, its file format and its recommendations."""
