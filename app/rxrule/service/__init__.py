"""What the service does, knowing no HTTP: its operations, settings, store and jobs."""
