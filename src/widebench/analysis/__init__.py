"""Every number and every decision that is shown. `result.py` joins them."""
