"""Further tables about a ranking. Each file answers one question."""
