"""Fits in the background. Only `queue` knows the job engine, and only `tasks` does numerical work."""
