"""Ranking models over datasets, from one array of errors (dataset x model x fold): Elo and the frontier."""
