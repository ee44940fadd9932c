"""Checks that refuse data which would mislead a fit: leaks, and rows that are not independent."""
