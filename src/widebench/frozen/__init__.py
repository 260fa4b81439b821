"""Frozen models: their file and its migrations, what they keep of the training data, and matching new samples."""
