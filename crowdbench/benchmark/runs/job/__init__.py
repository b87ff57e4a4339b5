"""One run: its crowd and split, its training and its scores."""
