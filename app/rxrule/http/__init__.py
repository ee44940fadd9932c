"""The service over HTTP: the API, the pages and CDS Hooks."""
