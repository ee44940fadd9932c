"""Logistic, Poisson and linear regression."""
