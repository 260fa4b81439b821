"""From a file to a dataset: its bytes, its format and layout, and the meaning of its columns and words."""
