"""One file a command. Commands import their workflow when called, so that `--help` stays quick."""
