"""One dataset's chosen model and what may be quoted of it, from its held-out predictions."""
