"""Solvers for the weighted hinge loss."""
