"""Folds, sample budgets, feature caps and the grid: pure functions on index arrays."""
