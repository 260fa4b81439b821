"""Rows that repeat a person, which must stay on one side of every split."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.association import association
from widebench.data.checks.repairs import Repair, divided_rows, kept_together
from widebench.data.dataset import Dataset
from widebench.data.findings import Identifying, anonymous, sentence
from widebench.data.names import BATCH, ID, MAY_BE_PERSON, PERSON
from widebench.errors import counted, listed

_MANY_VALUES = 10  # fewer are arms, tissues or visits, unless the column is named as people's
_SHARE_OF_ROWS_THAT_SHOW_A_PATTERN = 0.1
_MOST_ENDINGS = 12  # with more, the ending is part of a code, as in A12V
_FEWEST_STEMS = 5
_ONE_TARGET_EACH = 0.8  # of `association`
_CODE = re.compile(r"(?=.*[A-Za-z])\S*\d\S*")
_TCGA_PATIENT = re.compile(r"(TCGA[-.]\w\w[-.]\w{4})(.*)")
# A person's number, then the sample's letter, tissue, visit or replicate: 03-212A, P7_tumour, P7-v2, 7_rep1.
_PERSON_AND_SAMPLE = re.compile(r"(.*?\d)([-_. ]?[A-Za-z]+[-_. ]?\d{0,3}|[-_. ]\d{1,2})")
_TYPING = re.compile(r"\s+|^0+(?=\d)|(?<=\d)\.0$")  # spaces, and the zeros that spreadsheets add and remove
_SCAFFOLD = re.compile(r"[cC]1[cCnN]\S*1")  # in SMILES, case tells benzene from cyclohexane


def repeated_people(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for each sign of one person's rows that the groups, with the repairs before it, still divide."""
    if dataset.of_molecules:
        return
    for ids, seen in _signs(dataset):
        if divided_rows(ids, dataset.group_codes):
            done = "Rows that share one are kept together, so that no model is tested on what it has seen."
            if dataset.groups is not None:
                done += " Groups that share one are joined."
            yield Repair("repeated_people", sentence(seen, "."), done, partial(kept_together, ids=ids))
            dataset = kept_together(dataset, ids)


def lookalike_groups(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for groups such as p1 and P1, or 7, 07 and 7.0."""
    if dataset.groups is None or dataset.of_molecules:
        return
    groups = dataset.groups.tolist()
    plain = np.array([_TYPING.sub("", group).casefold() for group in groups])
    if any(map(_SCAFFOLD.search, groups)) or not divided_rows(plain, dataset.group_codes):
        return
    first: dict[str, int] = {}
    row = next(row for row, key in enumerate(plain) if groups[first.setdefault(key, row)] != groups[row])
    pair = _examples(dataset, dataset.groups, [first[plain[row]], row])
    found = sentence("some groups differ only in how they were typed, such as ", pair, ".")
    yield Repair("repeated_people", found, "They are taken as one.", partial(kept_together, ids=plain))


def _signs(dataset: Dataset) -> Iterator[tuple[NDArray, str]]:
    """Yield each row's person as some column or id has it, and the words for that."""
    people = {name: ids for name, ids in dataset.aside.items() if _names_people(name, ids, dataset)}
    for name, ids in people.items():
        yield ids, f"the column {name!r} has {counted(_distinct(ids), 'value')} for {len(ids):,} rows"
    if (samples := dataset.sample_ids) is not None and _distinct(samples) > 2:
        rows = _commonest(samples)
        first = Identifying(repr(str(samples[rows[0]])), f"that of {anonymous(dataset.sample_names(rows))}")
        yield samples, sentence("sample ids repeat, such as ", first)
    # Where a column already joins rows, a pattern in the samples' ids is more likely a plate and its wells.
    is_known = any(divided_rows(ids, None) for ids in (*people.values(), dataset.groups) if ids is not None)
    for ids in (*people.values(), *([] if samples is None else [samples])):
        stems = id_stems(ids)
        if _are_barcodes(ids) or (not (is_known and ids is samples) and _show_people(ids, stems)):
            pair = _examples(dataset, ids, _commonest(stems)[:2])
            yield stems, sentence("ids such as ", pair, " share a stem, as one person's samples do")


def _names_people(name: str, ids: NDArray, dataset: Dataset) -> bool:
    if PERSON.fullmatch(name):
        return _distinct(ids) > 2  # two values are "patient: yes or no"
    if _distinct(ids) < _MANY_VALUES or (dataset.groups is not None and name.lower() == "group"):
        return False
    if MAY_BE_PERSON.fullmatch(name):
        return True
    # Under any other name, codes are people's if they repeat, and the rows of each have one target.
    are_codes = ID.fullmatch(name) or all(map(_CODE.fullmatch, filter(None, ids.tolist())))
    if not are_codes or BATCH.fullmatch(name) or not divided_rows(ids, dataset.group_codes) or (ids == "").any():
        return False
    return association(ids, dataset).exceeds(_ONE_TARGET_EACH)


def id_stems(ids: NDArray) -> NDArray:
    """Return the part of each id that would name the person. One with no ending is its own stem, as P7 is of P7_rep."""
    pattern = _TCGA_PATIENT if _are_barcodes(ids) else _PERSON_AND_SAMPLE
    return np.array([match[1] if (match := pattern.fullmatch(text)) else text for text in ids.tolist()], str)


def _are_barcodes(ids: NDArray) -> bool:
    """Return whether the ids are TCGA's, where ...A09A and ...A09B are two people."""
    return any(map(_TCGA_PATIENT.match, ids.tolist()))


def _show_people(ids: NDArray, stems: NDArray) -> bool:
    """Return whether enough ids share a stem, and with few enough endings, for that to be a pattern."""
    sizes = np.unique(stems[stems != ""], return_counts=True)[1]
    endings = {text.removeprefix(stem) for text, stem in zip(ids.tolist(), stems.tolist(), strict=True)}
    is_common = sizes[sizes > 1].sum() >= _SHARE_OF_ROWS_THAT_SHOW_A_PATTERN * len(ids)
    return bool(is_common and len(sizes) >= _FEWEST_STEMS and len(endings) <= _MOST_ENDINGS)


def _commonest(ids: NDArray) -> list[int]:
    """Return the rows of the id that most rows have."""
    names, counts = np.unique(ids[ids != ""], return_counts=True)
    return np.flatnonzero(ids == names[counts.argmax()]).tolist()


def _examples(dataset: Dataset, ids: NDArray, rows: list[int]) -> str:
    return Identifying(listed(map(repr, ids[rows].tolist())), f"those of {anonymous(dataset.sample_names(rows))}")


def _distinct(ids: NDArray) -> int:
    return len(np.unique(ids[ids != ""]))
