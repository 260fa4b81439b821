"""Ids at different levels: a patient's id begins those of their samples, and a sample's those of its aliquots."""

import re
from collections.abc import Collection, Iterable

_BARCODE = re.compile(r"TCGA[-._]\w\w[-._]\w{4}[-._](\d\d)|TARGET[-._]\d\d[-._]\w{6}[-._](\d\d)")
_BOUNDARY = re.compile(r"(?<=[^\W_])(?=[-._ ])|(?<=\d)(?=[A-Za-z])")
# What tells one person's samples apart: a number, a letter, a tissue, a visit or a replicate.
_OF_A_SPECIMEN = re.compile(
    r"(?i)[a-z]|tumou?r|normal|primary|met(astasis)?|relapse|biopsy|bx|blood|plasma|serum|tissue|left|right|pre|post"
    r"|base(line)?|bl|visit|day|week|wk|month|tp|rep(licate)?|dup|aliquot|sample|run|lane"
)
_FIRST_NORMAL, _FIRST_CONTROL = 10, 20  # of TCGA's codes for the type of a sample


def coarser(fine: Iterable[str], coarse: Collection[str]) -> dict[str, str]:
    """Return the longest of the coarse ids with which each fine one begins, whole pieces at a time.

    >>> coarser(["P1-T", "P1.N", "P10b", "P2", "P11"], ["P1", "P10", "P2"])
    {'P1-T': 'P1', 'P1.N': 'P1', 'P10b': 'P10', 'P2': 'P2'}
    """
    spell = _as_r_would if len(set(map(_as_r_would, coarse))) == len(coarse) else str
    known = {spell(text): text for text in coarse}
    found = {}
    for text in fine:
        ends = [len(text), *reversed([match.start() for match in _BOUNDARY.finditer(text)])]
        if starts := [known[start] for end in ends if (start := spell(text[:end])) in known]:
            found[text] = starts[0]
    return found


def _as_r_would(text: str) -> str:
    return text.replace("-", ".")


def ending(fine: str, coarse: str) -> str:
    """Return what a fine id has after the coarse one."""
    return fine[len(coarse) :].lstrip("-._ ")


def names_a_specimen(text: str) -> bool:
    """Return whether the ending of an id is like a sample's, rather than like a quantity's."""
    return all(map(_OF_A_SPECIMEN.fullmatch, re.findall(r"[^\W\d_]+", text)))


def sample_barcode(text: str) -> str:
    """Return a barcode of TCGA's without its vial and aliquot, which differ between assays. Other ids are unchanged."""
    return match[0] if (match := _BARCODE.match(text)) else text


def tissue_of(text: str) -> str:
    """Return what a barcode of TCGA's says of its sample, or nothing for any other id.

    >>> tissue_of("TCGA-AB-1234-11A-01R"), tissue_of("TCGA-AB-1234-01"), tissue_of("TCGA-AB-1234")
    ('normal', 'tumour', '')
    """
    if not (match := _BARCODE.match(text)):
        return ""
    return "normal" if _FIRST_NORMAL <= int(match[1] or match[2]) < _FIRST_CONTROL else "tumour"
