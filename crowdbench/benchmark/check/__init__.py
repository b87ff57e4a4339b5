"""Conformance checks that any method can be put through in seconds."""
