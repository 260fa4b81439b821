"""The models. A family's file imports its library only where a fit runs."""
