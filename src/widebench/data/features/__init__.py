"""Features computed from something that is not yet a table."""
