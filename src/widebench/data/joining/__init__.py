"""Joining a table to its labels and to the files of its blocks, by sample id."""
