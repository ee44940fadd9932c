"""How accurate a rule's own predictions are for patients that it never saw, as TRIPOD+AI asks (Collins et al. 2024)."""
