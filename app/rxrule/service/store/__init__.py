"""Datasets, models and workers in SQLite or PostgreSQL. Each function works inside its caller's transaction."""
