"""The review that `inspect --out` writes: a page, a table of the items and one of the annotators."""
