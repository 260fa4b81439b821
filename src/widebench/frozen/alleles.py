"""Whether two files of genotypes count the same allele. A pair is written "A/G" if A is counted."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from widebench.frozen.spellings import Pairs, by_keys

Way = Literal["same", "swapped", "same on the other strand", "swapped on the other strand", "unlike"]
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_PLACE = re.compile(r"((?:.*:)??)(?:chr)?(\w+:\d+)(?::[ACGT]+:[ACGT]+)?")
_SUFFIX = re.compile(r"_([^_(]+)(?:\(/\w+\))?$|:([ACGT]+)$")


def as_markers(ours: Sequence[str], theirs: Sequence[str], pairs: Mapping[str, str], new: Mapping[str, str]) -> Pairs:
    """Yield the genotypes of one marker, though the alleles in their names differ."""
    our_keys, their_keys = ([_marker(name, known) for name in names] for names, known in ((ours, pairs), (theirs, new)))
    yield from by_keys(our_keys, their_keys)  # where a site has several
    yield from by_keys([marker for marker, _ in our_keys], [marker for marker, _ in their_keys])


def _marker(name: str, alleles: Mapping[str, str]) -> tuple[str, str]:
    """Return a genotype's name without its alleles, and the one that is counted."""
    counted = alleles.get(name, "").partition("/")[0]
    if name not in alleles:
        return name, counted
    if place := _PLACE.fullmatch(name):
        return place[1] + place[2], counted
    suffix = _SUFFIX.search(name)
    return (name[: suffix.start()] if suffix and (suffix[1] or suffix[2]) == (counted or "0") else name), counted


def way_of(trained: str, new: str) -> Way:
    """Return how a marker's alleles stand to those in training. The same strand is assumed wherever it fits.

    >>> [way_of("A/G", new) for new in ("A/G", "/A", "T/C", "C/", "A/C")]
    ['same', 'swapped', 'same on the other strand', 'swapped on the other strand', 'unlike']
    """
    ours, theirs = trained.split("/"), new.split("/")
    flipped = [allele[::-1].translate(_COMPLEMENTS) for allele in theirs]
    ways: dict[Way, list[str]] = {
        "same": theirs,
        "swapped": theirs[::-1],
        "same on the other strand": flipped,
        "swapped on the other strand": flipped[::-1],
    }
    return next((way for way, alleles in ways.items() if _fit(ours, alleles)), "unlike")


def _fit(ours: list[str], theirs: list[str]) -> bool:
    """Return whether both can be one pair of two different alleles. A small file may show only one of them."""
    first, second = ({*both} - {""} for both in zip(ours, theirs, strict=True))
    return len(first) < 2 and len(second) < 2 and not first & second


def hides_its_strand(trained: str, new: str) -> bool:
    """Return whether a marker reads alike on both strands."""
    return {*trained.split("/"), *new.split("/")} - {""} in ({"A", "T"}, {"C", "G"})
