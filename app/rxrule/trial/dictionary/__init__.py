"""The data dictionary: what a table says of its own columns, and the order of their levels."""
