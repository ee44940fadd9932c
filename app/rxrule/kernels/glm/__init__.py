"""Logistic and linear regression."""
