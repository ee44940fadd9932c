"""Whether a rule is worth using: scores, resampling and curves."""
