"""Which reader a file needs, going by its name."""

from collections.abc import Collection
from pathlib import Path

from widebench.data.readers.delimited import read_delimited
from widebench.data.readers.parquet import read_parquet
from widebench.data.readers.records import DECOMPRESSORS
from widebench.data.table import Table
from widebench.errors import UserError

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")


def stem_and_format(path: Path) -> tuple[str, str]:
    """('cohort', '.csv') for cohort.csv.gz."""
    plain = path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path
    return plain.stem, plain.suffix.lower()


def read_table(path: Path, keep: Collection[str], unparsed: Collection[str] = ()) -> Table:
    if path.suffix.lower() in PARQUET:
        return read_parquet(path, keep)
    if stem_and_format(path)[1] in DELIMITED or path.suffix.lower() in DECOMPRESSORS:
        return read_delimited(path, keep, unparsed)
    raise UserError(
        f"{path.name} is not of a format that widebench reads. Save it as .csv, .tsv or .parquet; "
        "text may be compressed as .gz, .bz2, .xz or .zip."
    )
