"""Trains one method on one data set."""
