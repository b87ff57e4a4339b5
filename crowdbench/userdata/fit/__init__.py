"""One method trained on all of a user's labels: fitting, saving, loading and predicting."""
