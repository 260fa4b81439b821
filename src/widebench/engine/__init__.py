"""Plans the fits, runs them in supervised workers and stores what comes back."""
