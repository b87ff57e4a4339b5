"""Works with a user's own files: reading, reviewing and aggregating labels, and fitting a model."""
