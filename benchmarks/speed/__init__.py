"""Speed against other tools, and under load."""
