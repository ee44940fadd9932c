"""The small tree with the best estimated value: its candidate questions, the search, and the method."""
