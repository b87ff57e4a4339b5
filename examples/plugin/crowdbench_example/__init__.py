"""A method, an aggregator and a data set that plug into crowdbench."""
