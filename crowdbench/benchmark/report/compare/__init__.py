"""Collects results, groups those that may be compared, and computes their statistics."""
