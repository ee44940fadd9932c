"""Trials with a known truth, and the paper's simulation study."""
