"""widebench models"""

from widebench.cli.common import Format, FormatOption, print_frames


def models(output: FormatOption = Format.table) -> None:
    """List the built-in models."""
    import pandas as pd

    from widebench.models.catalogue import BUILTIN

    rows = [(model.name, model.family, not model.missing_libraries(), model.summary) for model in BUILTIN.values()]
    print_frames({"models": pd.DataFrame(rows, columns=["model", "family", "installed", "summary"])}, output)
