"""From a table and a spec to a model; and validating and comparing models."""
