"""Finds sample ids inside longer names, as when a pipeline heads its columns with the paths of files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

_ENDINGS = re.compile(r"(?i)(\.(bam|sam|cram|fastq|fq|gz|cel|idat|rcc|raw|d|wiff|dia|mzml|mzxml|txt|tsv|csv|tab|sf))+$")
# STAR joins its files' names to the sample's with nothing between.
_PIECE = re.compile(r"[^\W_]+?(?=(?:Aligned|ReadsPerGene|Chimeric|Unmapped|SJ)[._])|[^\W_]+")
_ILLUMINAS_NUMBER = re.compile(r"(?<=_)S\d+_(L\d{3}|[RI]\d_001)")  # the S12 of S7_S12_L001 is no id
_VARYING = re.compile(r"\d+|[ACGT]{6,}")  # lanes, wells and barcodes
_OF_A_SAMPLE = re.compile(r"(?i).*(sample|patient|subject|donor|intensity).*")
_MOST_PIECES = 24
_IDS_TO_TRY_FIRST = 100
_MOST_NAMES_TO_EXPLAIN = 5_000

Wrapping = tuple[str, str]  # what comes before the id and after it, without folders and numbers


def unwrapped(longer: Collection[str], shorter: Collection[str]) -> dict[str, str]:
    """Return the id within each longer name, if they are wrapped alike and that is one to one. Otherwise return none.

    >>> unwrapped(["bam/S1.sorted.bam", "bam/S10.sorted.bam", "Length"], ["S10", "S1"])
    {'bam/S1.sorted.bam': 'S1', 'bam/S10.sorted.bam': 'S10'}
    >>> unwrapped(["S1_R1", "S1_R2", "S2_R1", "S2_R2"], ["S1", "S2"])
    {}
    """
    ids = {_bare(text): text for text in shorter}
    if len(ids) < len(shorter):
        ids = {text: text for text in shorter}
    names = list(longer)
    if not any(any(_ids_within(name, ids)) for name in names[:: 1 + len(names) // _IDS_TO_TRY_FIRST]):
        return {}
    found: dict[Wrapping, dict[str, str]] = defaultdict(dict)
    for name in names:
        for wrapping, text in _ids_within(name, ids):
            if found[wrapping].setdefault(name, text) != text:
                return {}
    best = max(found.values(), key=len)
    claimed = Counter(best.values())
    for other in found.values():
        if any(name not in best and text in claimed for name, text in other.items()):
            return {}  # S1_tumour and S1_normal
        # S7_S12 could be either sample.
        if 2 * len(other) > len(best) and any(best.get(name, text) != text for name, text in other.items()):
            return {}
    return best if len(claimed) == len(best) else {}


def ids_in(longer: Collection[str], shorter: Collection[str]) -> list[tuple[str, str]]:
    """Return some of the longer names, each with an id that is within it, whatever else is."""
    ids = {text: text for text in shorter}
    return [(name, text) for name in list(longer)[:_MOST_NAMES_TO_EXPLAIN] for _, text in _ids_within(name, ids)]


def _bare(text: str) -> str:
    return _ENDINGS.sub("", _file_name(text))


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _ids_within(name: str, ids: dict[str, str]) -> Iterator[tuple[Wrapping, str]]:
    """Yield the ids that are whole pieces of a name, so never S1 for S10."""
    pieces = list(_PIECE.finditer(name))[-_MOST_PIECES:]
    for at, first in enumerate(pieces):
        if _ILLUMINAS_NUMBER.match(name, first.start()):
            continue
        for last in pieces[at:]:
            if (text := name[first.start() : last.end()]) not in ids:
                continue
            before, after = _file_name(name[: first.start()]), name[last.end() :]
            # A small number is found in gene_12 as readily as in 12.bam.
            is_small_number = text.isdecimal() and len(text) < 6
            if is_small_number and not (_OF_A_SAMPLE.fullmatch(before) or (not before and _ENDINGS.search(after))):
                continue
            yield (_VARYING.sub("0", before), _VARYING.sub("0", _ENDINGS.sub("", after))), ids[text]
