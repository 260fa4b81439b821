"""What tools write among their measurements that measures nothing in the sample, known by its names."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.data.names import matching

Mask = NDArray[np.bool_]

_READ_COUNTER = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"  # HTSeq
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"  # STAR
)
_BY_NAME = {
    "unassigned reads": re.compile(
        r"((READS_)?UNMAPPED|UNINTEGRATED|UNGROUPED)([|:.].*)?"  # HUMAnN
        r"|Unassigned_(NoFeatures|Ambiguity|MultiMapping|Unmapped)"  # featureCounts
    ),
    "the assay's controls": re.compile(
        r"(?i:(inc|det|ext|amp)[ ._]ctrl|(incubation|detection|extension|amplification)[ ._]control)"  # Olink
        r"([ ._|].*)?"
        r"|(?i:(pos(itive)?|neg(ative)?|.*isotype)[ ._-]?(ctrl|control))([\d ._|-].*)?"
        r"|ERCC[-.]\d{5}|UniSp\d.*|miRTC"  # spike-ins
        r"|GE_BrightCorner|DarkCorner|\(-\)3xSLv1"  # Agilent
        r"|(POS|NEG)_[A-H]([ .(].*)?|NegProbe.*|NegPrb\d+|FalseCode\d+|SystemControl\d+"  # NanoString
        r"|(NegControl(Probe|Codeword)|UnassignedCodeword)_\d+"  # Xenium
    ),
    "the tool's diagnostics": re.compile(
        r"(.*[_.:])?(diagnostics_(Image|Mask|Versions|Configuration)|general_info_).*"  # pyradiomics
        r"|(Image|Object|Table)Number|(\w+_)?(ExecutionTime_|ModuleError_|Number_Object_Number).*"  # CellProfiler
        r"|(Image_)?Group_(Index|Number|Length)"
    ),
}
# HUMAnN follows each total by its parts, one for each species. In a lineage, what comes before the bar is a rank.
_STRATUM = re.compile(r"[^|]+\|([gs]__[^|]+|unclassified)|.+\.(g__[^.]+\.s__.+|unclassified)")
_SPECIES = re.compile(r"\|[^|]*$|\.g__[^.]+\.s__.+$|\.unclassified$")
_RANK = re.compile(r"[a-z]__|Bacteria|Archaea|Eukaryota")

_QUALITY = r"detection([ _.-]?(p[ _.-]?(val(ue)?)?|score|call))?|det[ _.-]?p(val)?|abs[ _.-]?call|[pq][ _.-]?val(ue)?s?"
_OF_A_FEATURE = re.compile(rf"(?i)(.+?)[ _.:-]+\(?({_QUALITY}|flag|qc([ _.-]?(flag|warning))?|[lu]?lo[dq])\)?")
# A feature's spread can be a feature, but a sample's is no sample.
_SPREAD = r"std?[ _.-]?(dev|err(or)?)|(avg[ _.])?n[ _.]?beads|bead[ _.]std(err|ev)|narrays"
_NO_SAMPLE = re.compile(rf"(?i)(.*[ _.:-])?\(?({_QUALITY}|{_SPREAD}|call|flags?)\)?([ _.:-].*)?")
_MAY_BE_NO_SAMPLE = re.compile(r"(?i)(.+?)[ _.:-]+\(?(sd|sem?|cv|p)\)?")  # or a mouse on a standard diet


def bookkeeping(names: Sequence[str], is_curated: bool = False) -> dict[str, Mask]:
    """Return which of a table's features are each kind of bookkeeping. A curated table keeps all but counters.

    >>> found = bookkeeping(["UNMAPPED", "PWY-1", "PWY-1|unclassified", "PWY-2|unclassified"])
    >>> {kind: mask.nonzero()[0].tolist() for kind, mask in found.items() if mask.any()}
    {'unassigned reads': [0], 'single species of a total that is a feature': [2]}
    """
    kinds = {"counts of unassigned reads": matching(_READ_COUNTER, names)}
    if is_curated:
        return kinds
    kinds |= {kind: matching(pattern, names) for kind, pattern in _BY_NAME.items()}
    strata = matching(_STRATUM, names)
    totals = set(names) if strata.any() else set()
    for position in np.flatnonzero(strata).tolist():
        strata[position] = _SPECIES.sub("", names[position]) in totals and not _RANK.match(names[position])
    kinds["single species of a total that is a feature"] = strata
    kinds["the quality of other columns"] = _beside_their_stems(_OF_A_FEATURE, names)
    return kinds


def companions(names: Sequence[str]) -> Mask:
    """Return which headings, of a table with features in rows, say how good a sample's values are.

    >>> companions(["S1", "Detection Pval", "S2", "S2_SD", "M3_SD"]).tolist()
    [False, True, False, True, False]
    """
    return matching(_NO_SAMPLE, names) | _beside_their_stems(_MAY_BE_NO_SAMPLE, names)


def _beside_their_stems(pattern: re.Pattern[str], names: Sequence[str]) -> Mask:
    """Return the names that match, and whose first group is a name too."""
    found = matching(pattern, names)
    known = set(names) if found.any() else set()
    for position in np.flatnonzero(found).tolist():
        found[position] = bool((match := pattern.fullmatch(names[position])) and match[1] in known)
    return found
