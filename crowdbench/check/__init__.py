"""Conformance checks that any method can be put through in seconds."""

from crowdbench.check.suite import Verdict, check_method

__all__ = ["Verdict", "check_method"]
