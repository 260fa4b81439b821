"""Which columns of numbers describe the samples rather than measure them, going by their names.

A wrong guess loses a feature, so a name must plainly stand apart: glucose is a feature beside M1, M2 and M3. Where
the names leave doubt, the user is asked.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.data.names import matching

_FEWEST_OF_A_SCHEME = 5
_FEWEST_OF_A_PATTERN = 20
_FEWEST_OF_A_WIDE_TABLE = 50
_FEW, _MANY = 15, 100  # columns of metadata: so many can stand beside any features; more are measurements too

_MARKED = re.compile(r"(?i)(_|(metadata|meta|clinical|clin|pheno|phenotype)[_.:])[a-z].*")
# "meta" also begins the names of some taxa and of chemists' isomers.
_NO_MARK = re.compile(
    r"(?i)meta[_.](mOTU|cresol|xyl|tyr|tolu|coumar|hydroxy|methoxy|methyl|chloro|bromo|fluoro|iodo|nitro|amino).*"
)
# Where most names are like C00147_Adenine, _DCA only lacks its catalogue number.
_AFTER_AN_ID = re.compile(r"([A-Z]*\d+|-)?_[^_].*")
_MAYBE_A_MARK = re.compile(r"(?i)meta[_.].*")
_BOOKKEEPING = re.compile(
    r"(?i)numotus|n(count|feature)_\w+|n_(genes|counts)\w*|(percent|pct_counts)[._](mt|mito|ribo)"
    r"|(total|mapped|num|number|number[ _.]of|n)[ _.]?(reads|counts|bases)|(read|seq|sequencing)[ _.]?(depth|counts?)"
    r"|lib(rary)?[ _.]?size|(size|norm|normali[sz]ation|scale|scaling|dilution)[ _.]?factors?"
    r"|(injection|run|acquisition)[ _.]?order|(hybcontrol)?normscale.*"
)
_CLINICAL = re.compile(
    r"(?i)(.*[ _.-])?(age|sex|gender|male|female|bmi|race|ethnicity|smok(er|ing)|education|stage"
    r"|grade|metastasis|histology|(pos|lymph)?nodes|\w*therapy|\w*surgery|treatment|diagnosis|status|outcome|survival"
    r"|mmse|visit|time ?point|days?|weeks?|months?|years?|rin|pmi)([ _.(\[-][^\d]*)?"
    r"|((body|birth|tumou?r)[ _.]?)?(weight|height|diameter)([ _.]?[(\[]?(kg|cm|mm|m)[)\]]?)?"  # not a molecule's
    r"|(alcohol|disease|tumou?r[ _.]?(size|volume))([ _.(\[-]\D*)?"  # not benzyl alcohol, nor a pathway
    r"|((os|pfs|dfs|rfs)[ _.]?)?(time|event)"
)
_DEMOGRAPHIC = re.compile(r"(?i)(.*[ _.-])?(age|sex|gender|bmi)([ _.(\[-]\D*)?")
_OF_A_SPECIMEN = re.compile(
    r"(?i)(.*[ _.-])?(ph|depth|elevation|altitude|latitude|longitude|temperature|salinity|purity|shannon|simpson|chao1"
    r"|faith|richness|evenness|diversity)([ _.(\[-].*)?"
)
# Schemes that name every feature of their kind, so that a column with another name is of another kind.
_TAXA = re.compile(
    r"(.*[;|. ])?([dkpcofgst]|sk|D_\d+)__.*|(Bacteria|Archaea|Eukaryota)[;|].*|.*mOTU_.*"  # lineages
    r"|(?i:z?otu|asv)[ _.-]?\d+|[0-9a-f]{32}|[ACGT]{50,}"
)
_GENE_IDS = re.compile(
    r"ENS[A-Z]*[GTP]\d{11}.*|cg\d{8}.*|rs\d+(_\w+)?|ILMN_\d+|.+_at|hsa[-._](miR|mir|let).*|K\d{5}"
    r"|(?i:seq)[._]\d+[._]\d+|OID\d{5}"
)
# Features that such tables hold too: the rest of the reads, and anything with a catalogue number or a block's prefix.
_ALSO_FEATURES = re.compile(
    r"(?i).*(unassigned|unclassified|unknown|unmapped|unintegrated|uncultured|remainder).*|others?|root|-1"
    r"|bacteria|archaea|eukaryota|viruses|fungi|.*\d{4}.*|.*[;|].*|\w+:\S.*|AFFX.*"
)
_THREE_DIGITS = re.compile(r".*\d{3}.*")  # a catalogue number, or CA125
_NUMBERED_GENE = re.compile(r"(?i)(gene|probe|snp|cpg)[ _.-]?\d+")
_GENE_SYMBOL = re.compile(r"[A-Z][A-Z0-9]+([.-][A-Z0-9]+)*|C\d+orf\d+")
_RODENT_ID = re.compile(r"ENS(MUS|RNO).*")
_RODENT_SYMBOL = re.compile(r"[A-Z][a-z0-9]+([.-]\w+)*")

Mask = NDArray[np.bool_]


def judge_columns(names: Sequence[str]) -> tuple[Mask, Mask]:
    """Return which of a table's numeric columns are metadata, and which others may be.

    >>> judge_columns(["age", "depth (m)", *(f"OTU{n}" for n in range(30))])[0].nonzero()[0].tolist()
    [0, 1]
    """
    # Metadata comes before or after the features, and a million names take time to match.
    ends = np.unique(np.r_[: min(len(names), 2 * _MANY), max(0, len(names) - 2 * _MANY) : len(names)])
    found, doubtful = np.zeros((2, len(names)), bool)
    found[ends], doubtful[ends] = _among([names[position] for position in ends.tolist()])
    return found, doubtful & ~found


def _among(names: list[str]) -> tuple[Mask, Mask]:
    found = matching(_MARKED, names) & ~matching(_NO_MARK, names)
    if found.all() or (found.sum() > _FEW and 2 * found.sum() > len(names)):
        found[:] = False
    clinical = matching(_CLINICAL, names)
    if 2 * (matching(_AFTER_AN_ID, names) & ~_in_a_series(names)).sum() > len(names):
        found &= clinical | ~matching(_AFTER_AN_ID, names)
    doubtful = found & matching(_MAYBE_A_MARK, names) & ~_outside(~found & ~clinical) & ~clinical
    found &= ~doubtful
    if len(names) >= _FEWEST_OF_A_PATTERN:
        found |= matching(_BOOKKEEPING, names)
    in_scheme = matching(_TAXA, names) | matching(_GENE_IDS, names)
    if in_scheme.sum() >= _FEWEST_OF_A_SCHEME and _outside(in_scheme).sum() <= _most_metadata(in_scheme, names):
        apart, unlike = _beside_a_scheme(names, in_scheme, found | clinical | matching(_OF_A_SPECIMEN, names))
        return found | apart, doubtful | unlike
    genes, symbols, in_series = matching(_NUMBERED_GENE, names), matching(_GENE_SYMBOL, names), _in_a_series(names)
    if genes.sum() >= _FEWEST_OF_A_PATTERN and (clinical & _outside(genes)).sum() >= 2:
        return found | (_outside(genes) & ~symbols & ~in_series) | clinical, doubtful
    patterned = in_scheme | in_series | symbols
    others = ~(patterned | clinical | found)
    has_demographics, is_wide = matching(_DEMOGRAPHIC, names).any(), (~clinical).sum() >= _FEWEST_OF_A_WIDE_TABLE
    is_clear = clinical.sum() >= 2 or has_demographics  # or else one such name may be anything
    is_patterned = (patterned & ~clinical).sum() >= max(_FEWEST_OF_A_PATTERN, 9 * others.sum())
    clinical &= ~in_series
    if is_patterned and (is_clear or is_wide):
        like_a_gene = symbols & ~_outside(symbols & ~clinical)
        return found | (clinical & ~like_a_gene), doubtful | (clinical & is_clear)
    if is_wide and clinical.sum() <= _FEW:
        found |= clinical & _outside(~clinical & ~found)
    if is_wide or (has_demographics and (~clinical).sum() >= _FEWEST_OF_A_PATTERN):
        doubtful |= clinical | (matching(_OF_A_SPECIMEN, names) & ~in_series & has_demographics)
    return found, doubtful


def _beside_a_scheme(names: list[str], in_scheme: Mask, described: Mask) -> tuple[Mask, Mask]:
    """Return the metadata before and after a scheme's features, and all the columns there that may be metadata.

    A run of other names is metadata if one of them is known to describe samples. Otherwise it may be a second assay.
    """
    odd = _outside(in_scheme) & ~matching(_ALSO_FEATURES, names) & ~_in_a_series(names)
    spared = np.zeros(len(names), bool)
    if matching(_GENE_IDS, names).any():  # a gene keeps its id only where it has no symbol
        symbol = _RODENT_SYMBOL if matching(_RODENT_ID, names).any() else _GENE_SYMBOL
        symbols = matching(symbol, names) & ~described
        spared = symbols | matching(_THREE_DIGITS, names)
        if symbols.sum() >= _FEWEST_OF_A_SCHEME:
            odd &= ~symbols
    apart = np.zeros(len(names), bool)
    is_before = np.cumsum(in_scheme) == 0
    for run in (is_before, _outside(in_scheme) & ~is_before):
        if (run & described).any():
            apart |= run & odd & ~spared
    return apart, odd


def _most_metadata(in_scheme: NDArray[np.bool_], names: list[str]) -> int:
    """Return how many columns may stand beside the scheme's. A few markers among clinical columns are no pattern."""
    count = int(in_scheme.sum())
    if count < _FEWEST_OF_A_PATTERN and not any("__" in name for name in names):
        return count // 2
    return min(_MANY, max(_FEW, count // 2))


def _outside(members: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the columns before the first member and after the last."""
    return (np.cumsum(members) == 0) | (np.cumsum(members[::-1])[::-1] == 0)


def _in_a_series(names: list[str]) -> NDArray[np.bool_]:
    """Return which names are one of several that differ only in their numbers."""
    stems = [re.sub(r"\d+", "0", name) for name in names]
    counts = Counter(stems)
    return np.array(["0" in stem and counts[stem] >= _FEWEST_OF_A_SCHEME for stem in stems], bool)
