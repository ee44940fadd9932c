"""Checks that refuse data which would mislead a fit: wild values, leaks, and rows that are not independent."""
