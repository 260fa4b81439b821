"""What the estimators of every family share. These import scikit-learn, so the catalogue leaves them alone."""
