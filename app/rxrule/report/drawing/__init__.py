"""The charts, each drawn from a card."""
