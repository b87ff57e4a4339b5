"""The identity of a run, and the files that hold results and entries."""
