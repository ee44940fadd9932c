"""What several methods share: working models, boosting, and the search for a linear rule."""
