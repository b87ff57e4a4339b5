"""A data set's inputs made ready to train on: encoders, scaling and the cache."""
