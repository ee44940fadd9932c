"""Stored predictors: what a method returns."""
