"""The models. A family's `__init__` declares its models, and its other files load their libraries where a fit runs."""
