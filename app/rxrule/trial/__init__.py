"""A trial's file, its table, the spec, and the checks on them."""
