"""From a grid to stored results: planning, training and launching."""
