"""Compares methods: data sets, runs, suites, stored results and reports."""
