"""Diagnostic scores."""
