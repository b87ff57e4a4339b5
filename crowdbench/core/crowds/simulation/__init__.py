"""Simulated crowds and their noise cases."""
