"""Finding a feature under another spelling of its name. A spelling counts only where it is one to one."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import compress

import numpy as np

from widebench.data.joining.ids import r_name
from widebench.data.names import matching

Pairs = Iterator[tuple[int, int]]  # a position among the model's names, and one among the table's
Spelling = Callable[[Sequence[str], Sequence[str]], Pairs]

_VERSION = re.compile(r"((?:ENS[A-Z]*|\b[NX][MRPG]_|\bGC[AF]_)\d+)\.\d+(?:_\d+)?")
_RANK = re.compile(r"(^|[;|:])\s*(?:D_\d+|[a-z]{0,2})__")
_CONFIDENCE = re.compile(r"\(\d{1,3}\)(?=;|$)")  # mothur's, after each rank
_NUMBER = re.compile(
    r"(?i)(.*:)?(?:X|(?:m/?z|w[ln]|nm|ppm)[ _]?)?(-?\d+(?:\.\d+)?(?:e[+-]\d\d?)?)[ _]?(?:nm|ppm|cm-1|m/?z)?"
)
_UNNAMED = re.compile(r"(.*:)?(|feature \d+|Unnamed: \d+|\.\.\.\d+)")
_PLAIN = re.compile(r"(?!ENS|X)[A-Za-z][A-Za-z0-9]*")
# As widebench numbers a repeated name, and as R and pandas do.
_REPEAT = re.compile(r"(.*) \(\d+\)|(.+)\.\d{1,2}")


def by_key(key: Callable[[str], Hashable], ours: Sequence[str], theirs: Sequence[str]) -> Pairs:
    """Yield the names that share a key with each other and with no third."""
    return by_keys(list(map(key, ours)), list(map(key, theirs)))


def by_keys(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> Pairs:
    """Yield the positions of the keys that stand once in each list."""
    our_uses, their_uses = Counter(ours), Counter(theirs)
    places = {key: place for place, key in enumerate(theirs) if their_uses[key] == 1}
    return ((position, places[key]) for position, key in enumerate(ours) if our_uses[key] == 1 and key in places)


def _as_in_r(ours: Sequence[str], theirs: Sequence[str]) -> Pairs:
    # One of the two must be R's, as CD4+ and CD4- have the same name there.
    return ((a, b) for a, b in by_key(r_name, ours, theirs) if r_name(ours[a]) in (ours[a], theirs[b]))


def _without_version(name: str) -> str:
    return _VERSION.sub(r"\1", name)


def _without_ranks(name: str) -> str:
    """Return a lineage without its ranks' prefixes. A lone name keeps its own, as two ranks may share the name.

    >>> _without_ranks("D_0__Bacteria;D_1__Candidate division;__"), _without_ranks("k__Bacteria|p__Candidate_division")
    ('Bacteria;Candidate_division', 'Bacteria;Candidate_division')
    """
    if not {";", "|"} & set(name):
        return name
    parts = re.split("[;|]", _RANK.sub(r"\1", _CONFIDENCE.sub("", name)))
    return ";".join(part.strip().replace(" ", "_") for part in parts).rstrip(";")


def _as_numbers(ours: Sequence[str], theirs: Sequence[str]) -> Pairs:
    """Yield the names that are the same number, and then those that are so at the coarser of their precisions."""
    our_numbers, their_numbers = _numbers(ours), _numbers(theirs)
    for block in our_numbers.keys() & their_numbers.keys():
        one, other = np.array(sorted(our_numbers[block])), np.array(sorted(their_numbers[block]))
        equal = np.array(list(by_keys(one[:, 0].tolist(), other[:, 0].tolist())), int).reshape(-1, 2)
        yield from ((int(one[a, 2]), int(other[b, 2])) for a, b in equal)
        one, other = np.delete(one, equal[:, 0], 0), np.delete(other, equal[:, 1], 0)
        near = {*_within_rounding(one, other), *((a, b) for b, a in _within_rounding(other, one))}
        our_uses, their_uses = Counter(a for a, _ in near), Counter(b for _, b in near)
        yield from ((a, b) for a, b in near if our_uses[a] == their_uses[b] == 1)


def _numbers(names: Sequence[str]) -> dict[str | None, list[tuple[float, float, int]]]:
    """Return, by block, each name that is a number: its value, how far it may have been rounded, and its position."""
    numbers = defaultdict(list)
    for position, name in enumerate(names):
        if found := _NUMBER.fullmatch(name):
            last_place = int(Decimal(found[2]).as_tuple().exponent)
            numbers[found[1]].append((float(found[2]), 0.501 * 10.0**last_place, position))
    return numbers


def _within_rounding(rounded: np.ndarray, others: np.ndarray) -> Pairs:
    for value, reach, position in rounded:
        start, stop = others[:, 0].searchsorted([value - reach, value + reach])
        yield from ((int(position), int(other)) for other in others[start:stop, 2])


# By the words that follow "matched".
SPELLINGS: dict[str, Spelling] = {
    "as R respells them": _as_in_r,
    "without their versions": partial(by_key, _without_version),
    "without the prefixes of their ranks": partial(by_key, _without_ranks),
    "as numbers, to the coarser precision": _as_numbers,
}


def may_be_respelt(name: str) -> bool:
    """Return whether a table could have this feature under another of the `SPELLINGS`.

    >>> [may_be_respelt(name) for name in ("cg0000123", "TP53", "HLA-A", "X7SK", "ENSG0001", "1800")]
    [False, False, True, True, True, True]
    """
    return not _PLAIN.fullmatch(name) or r_name(name) != name or bool(_NUMBER.fullmatch(name))


def named_by_position(names: Sequence[str]) -> dict[str, str]:
    """Return the features that only their order tells apart, each with the name that they share.

    >>> named_by_position(["A", "A (2)", "B", "feature 4", "PC (34)", "18", "18.1"])
    {'A': 'A', 'A (2)': 'A', 'feature 4': ''}
    """
    numbered, shared = list(compress(names, matching(_REPEAT, names) & ~matching(_NUMBER, names))), dict[str, str]()
    every = set(names) if numbered else set()
    for name in numbered:
        if (found := _REPEAT.fullmatch(name)) and (first := found[1] or found[2] or "") in every:
            shared |= {first: first, name: first}
    unnamed = list(compress(names, matching(_UNNAMED, names)))
    return shared if len(unnamed) == len(names) else shared | dict.fromkeys(unnamed, "")  # all: they are its names


def renaming(pairs: Iterable[tuple[str, str]], ours: Sequence[str], theirs: Sequence[str]) -> Mapping[str, str]:
    """Return the model's name for each of a table's that the pairs give one. They may be either way round."""
    distinct = set(pairs)
    our_keys, their_keys = set(map(_without_version, ours)), set(map(_without_version, theirs))
    ways = [
        [(a, b) for a, b in way if _without_version(a) in their_keys and _without_version(b) in our_keys]
        for way in (distinct, [(b, a) for a, b in distinct])
    ]
    targets = defaultdict(set)
    for their_name, our_name in max(ways, key=len):
        targets[_without_version(their_name)].add(our_name)
    return {name: min(found) for name in theirs if len(found := targets.get(_without_version(name), ())) == 1}
