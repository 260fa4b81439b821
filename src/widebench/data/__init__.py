"""Datasets, and the files and sources they come from."""
