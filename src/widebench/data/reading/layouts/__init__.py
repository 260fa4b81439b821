"""Tables as instruments and pipelines lay them out: each a declaration in vendors.py, over three shared shapes."""
