"""Which column of a table is which of a model's features: by name, by another spelling, and by allele."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.columns import distinct_names
from widebench.data.schema import Schema
from widebench.errors import UserError, counted, listed
from widebench.frozen.alleles import as_markers, hides_its_strand, way_of
from widebench.frozen.spellings import SPELLINGS, may_be_respelt, named_by_position


class Located:
    """Where a table has each feature of a schema."""

    def __init__(self, schema: Schema, names: Sequence[str], alleles: Mapping[str, str], wanted: NDArray) -> None:
        """`names` and `alleles` are the table's. Only the features at the `wanted` positions are spoken of."""
        self._ours, self._theirs = schema.features, distinct_names(list(names))[0]
        self._wanted, self._written = np.isin(np.arange(len(self._ours)), wanted), names
        columns = {name: place for place, name in enumerate(self._theirs)}
        self.places = np.array([columns.get(name, -1) for name in self._ours], np.intp)  # -1 for none
        self.swapped = np.zeros(len(self._ours), bool)  # the other allele is counted
        self.notes = list(self._respell(schema.alleles, alleles))
        if schema.alleles or alleles:
            self.notes += self._align(schema.alleles, alleles)
        shared = named_by_position(self._ours)
        self.by_position = np.array([name in shared for name in self._ours], bool) & (self.places >= 0)

    def refuse_repeats(self, where: str) -> None:
        """Raise `UserError` if the table has several columns for a feature that had one in training."""
        repeated = {name for name, numbered in zip(self._written, self._theirs, strict=True) if name != numbered}
        found = np.flatnonzero(self._wanted & (self.places >= 0) & ~self.by_position)
        if doubtful := [self._ours[at] for at in found.tolist() if self._written[self.places[at]] in repeated]:
            raise UserError(
                f"{where} has more than one column for {listed(map(repr, doubtful), most=4)}. Keep one of each."
            )

    def _respell(self, trained: Mapping[str, str], alleles: Mapping[str, str]) -> Iterator[str]:
        markers = {"by their markers": partial(as_markers, pairs=trained, new=alleles)} if alleles else {}
        for how, spelling in (markers | SPELLINGS).items():
            lacking = [self._ours[position] for position in np.flatnonzero(self._wanted & (self.places < 0)).tolist()]
            if not (lacking if alleles else any(map(may_be_respelt, lacking))):
                return
            taken, found = set(self.places.tolist()), []
            for position, place in spelling(self._ours, self._theirs):
                if self.places[position] < 0 and place not in taken:
                    self.places[position] = place
                    taken.add(place)
                    found += [position] if self._wanted[position] else []
            if found:
                example = f"{self._theirs[self.places[min(found)]]!r} for {self._ours[min(found)]!r}"
                yield f"Matched the names of {counted(len(found), 'feature')} {how}, such as {example}."

    def _align(self, trained: Mapping[str, str], alleles: Mapping[str, str]) -> Iterator[str]:
        ways: dict[str, list[int]] = defaultdict(list)
        hidden = []
        for position in np.flatnonzero(self.places >= 0).tolist():
            ours, theirs = trained.get(self._ours[position]), alleles.get(self._theirs[self.places[position]])
            if ours and theirs:
                ways[way_of(ours, theirs)].append(position)
                hidden += [position] if hides_its_strand(ours, theirs) else []
            elif theirs and not self._ours[position].endswith(f"_{theirs.partition('/')[0]}"):
                ways["unknown in training"].append(position)
            elif ours and not self._theirs[self.places[position]].endswith(f"_{ours.partition('/')[0]}"):
                ways["unknown here"].append(position)
        flipped = [*ways["same on the other strand"], *ways["swapped on the other strand"]]
        self.places[[*ways["unlike"], *(hidden if flipped else ())]] = -1
        self.swapped[[*ways["swapped"], *ways["swapped on the other strand"]]] = True
        self.swapped &= self.places >= 0
        strand = "count as absent, as other sites are flipped" if flipped else "are taken to be on the same strand"
        for positions, text in (
            (np.flatnonzero(self.swapped).tolist(), "The other allele is counted at {}, so those were turned round."),
            (flipped, "The alleles of {} are those of the other strand, and were matched as such."),
            (hidden, f"The alleles of {{}} are A/T or C/G, which hide a flip of the strand. They {strand}."),
            (ways["unlike"], "The alleles of {} are not those of training, so they count as absent."),
            (
                ways["unknown in training"],
                "The model's file does not say which allele was counted at {}. If it was another, the predictions are "
                "wrong. Freeze the model again from its PLINK or VCF files.",
            ),
            (
                ways["unknown here"],
                "The samples do not say which allele is counted at {}. It must be the one that was in training. "
                "PLINK and VCF files are turned round as needed.",
            ),
        ):
            if which := self._which(positions):
                yield text.format(which)

    def _which(self, positions: Iterable[int]) -> str:
        names = [self._ours[position] for position in sorted(positions) if self._wanted[position]]
        return f"{counted(len(names), 'marker')} ({listed(names, most=3)})" if names else ""
