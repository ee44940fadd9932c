"""The patients as numbers, and what is learned from them before a method sees them."""
