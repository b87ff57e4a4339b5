"""Crowd labels: their sparse form, their aggregation and their simulation."""
