"""Data sets, simulated crowds and the readers of users' files."""
