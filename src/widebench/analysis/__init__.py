"""Statistics over one array of errors (dataset x model x fold)."""
