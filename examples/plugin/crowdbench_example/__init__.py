"""A method and a data set that plug into crowdbench."""
