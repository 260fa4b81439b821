"""Which reader a file needs, going by its name. A name that says nothing is taken for text."""

from collections.abc import Callable
from pathlib import Path

from widebench.data.reading.formats.adat import is_adat, read_adat
from widebench.data.reading.formats.delimited import read_delimited
from widebench.data.reading.formats.excel import read_excel
from widebench.data.reading.formats.gct import read_gct
from widebench.data.reading.formats.genotypes import read_bed, read_ped, read_raw, read_vcf
from widebench.data.reading.formats.geo import is_series, read_series
from widebench.data.reading.formats.matrices import read_biom, read_h5ad, read_mat, read_qza
from widebench.data.reading.formats.parquet import FEATHER, read_columnar
from widebench.data.reading.formats.rdata import read_r
from widebench.data.reading.tables.streams import DECOMPRESSORS, open_lines
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
R_DATA = (".rds", ".rdata", ".rda")

Reader = Callable[[Path, Request], Table]


def _read_text(path: Path, request: Request) -> Table:
    if is_adat(path):
        return read_adat(path, request)
    return (read_series if is_series(path) else read_delimited)(path, request)


_TEXT: dict[str, Reader] = {".gct": read_gct, ".raw": read_raw, ".adat": read_adat, ".ped": read_ped, ".tped": read_ped}
_BINARY: dict[str, Reader] = {
    **dict.fromkeys((*PARQUET, *FEATHER), read_columnar),
    **dict.fromkeys(EXCEL, read_excel),
    **dict.fromkeys(R_DATA, read_r),
    ".qza": read_qza,
    **{".h5ad": read_h5ad, ".biom": read_biom, ".mat": read_mat, ".bed": read_bed, ".vcf": read_vcf, ".bcf": read_vcf},
}
_PARTNERS = {
    **dict.fromkeys((".bim", ".fam"), ".bed file beside it"),
    ".map": ".ped file beside it",
    ".tfam": ".tped file beside it",
    ".cls": ".gct file, with this one as --labels",
}
_NO_TABLES = (".json", ".xml", ".html", ".pdf", ".toml", ".yaml", ".arff", ".fasta", ".fa", ".fastq", ".sdf", ".mzml")
_WITH_SHEETS = (read_excel, read_r, read_h5ad, read_mat)


def stem_and_format(path: Path) -> tuple[str, str]:
    """Return ('cohort', '.csv') for cohort.csv.gz."""
    plain = path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path
    return plain.stem, plain.suffix.lower()


def names_a_table(path: Path) -> bool:
    """Return whether the name ends as that of a table does."""
    return stem_and_format(path)[1] in (*DELIMITED, *_TEXT, *_BINARY)


def read_table(path: Path, request: Request) -> Table:
    """Return the table in a file of any format."""
    reader = _reader(path)
    if request.sheet and reader not in _WITH_SHEETS:
        raise UserError(f"{path.name} holds one table, so it has no sheet {request.sheet!r}. Leave out --sheet.")
    if request.transpose and reader in (read_h5ad, read_bed, read_raw, read_adat):
        raise UserError(f"The format of {path.name} says that its rows are the samples. Leave out --transpose.")
    return reader(path, request)


def is_slow_to_read(path: Path) -> bool:
    """Return whether the file is text or a workbook, and so worth caching."""
    return _reader(path) in (_read_text, read_gct, read_raw, read_adat, read_excel)  # a .ped is only half of its data


def is_delimited(path: Path) -> bool:
    """Return whether the file is text of no format of its own."""
    return _reader(path) is _read_text


def _holds_text(path: Path) -> bool:
    try:
        with open_lines(path, encoding=None) as lines:
            return "\0" not in next(lines, "")
    except UserError:
        return False


def _reader(path: Path) -> Reader:
    packing, kind = path.suffix.lower(), stem_and_format(path)[1]
    if packing == ".xls" and _holds_text(path):  # sequencing services name their text so, for Excel to open it
        return _read_text
    if kind in _BINARY:
        if packing == kind or (kind in (".vcf", ".biom") and packing in (".gz", ".bgz")):
            return _BINARY[kind]
        raise UserError(f"{path.name} is a {kind} file inside a {packing} archive. Unpack it.")
    if kind in _TEXT or packing in DECOMPRESSORS:
        return _TEXT.get(kind, _read_text)
    if kind in _PARTNERS:
        raise UserError(f"{path.name} holds no measurements. Name the {_PARTNERS[kind]}.")
    if kind in DELIMITED or (kind not in _NO_TABLES and _holds_text(path)):
        return _read_text
    raise UserError(
        f"{path.name} is not of a format that widebench reads. Save it as .csv, .tsv, .xlsx or .parquet; "
        "text may be compressed as .gz, .bz2, .xz or .zip."
    )
