"""The adapters of the pretrained models. Each imports its makers' package, so only a fit imports it."""
