"""Readers for the results of other benchmarks."""
