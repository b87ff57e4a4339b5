"""What a method's author sees, and the loop that drives a method. Start with `method.py` and `task.py`."""
