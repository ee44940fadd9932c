"""The search for the best linear rule."""
