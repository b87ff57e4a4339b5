"""A trained model as plain data: taken from a training, saved, and rebuilt."""
