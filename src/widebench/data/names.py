"""What a column's name says about its content."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_PERSON = "patient|pat|pt|subject|u?subj|participant|donor|individual|person|animal"
_KIN = r"volunteer|proband|child|infant|mother|twin|pair|family|household|mouse|rat|cow|litter|cage|cell[ _.-]?line"
_BENCH_WORK = "scan|run|processing|extraction|sequencing|assay|acquisition|hybridi[sz]ation"
_NUMBERED = "[ \N{NO-BREAK SPACE}_.-]?" + r"(id|idx|index|no\.?|nr|num|number|#|name|code|barcode)?"
_MARK = "_?"  # with which OmicLearn and Xena begin the columns that are not features
_UNNAMED = r"unnamed: \d+|__index_level_\d+__|level_\d+|\.\.\.\d+"

ID = re.compile(
    rf"(?i:({_PERSON}|sample|specimen|case|record|row|study)?{_NUMBERED}"
    rf"|.*[ _.-]id|id[ _.-].*|[efipr]id|mrn|seqn|accession|{_UNNAMED}|group|batch|plate|fold|split)"
    r"|.*[a-z]I[dD]"
)
SAMPLE_ID = re.compile(rf"(?i)#?(sample|specimen){_NUMBERED}|#?iid")
PERSON = re.compile(
    rf"{_MARK}(?i:((host|bcr|study|original|orig|anon|unique)[ _.-]?)?({_PERSON}|{_KIN}){_NUMBERED}"
    rf"|({_PERSON})[ _.-]?(identifier|uu?id|label|key)|(case|host)[ _.-]?(submitter_)?id|#?[fpr]id|mrn)"
)
# These name people only where they have many values. With few, "group" names the arms of a trial.
MAY_BE_PERSON = re.compile(r"(?i:group|case|id|eid|(record|study)[ _.-]?id)")
BATCH = re.compile(
    rf"{_MARK}((?i:([a-z]+[ _.-])?(batch|plate|cent(er|re)|flow[ _.-]?cell|scanner|hospital|institution)"
    r"|((study|clinical|collection|recruitment|trial|(tissue[ _.-])?source)[ _.-])?site"
    r"|study|cohort|dataset|lane|slide|sentrix|instrument|platform|operator|laboratory"
    rf"|(seq|sequencing|ms|assay)[ _.-]run|({_BENCH_WORK})[ _.-]?(date|day))"
    rf"|[Ll]ab|[Cc]hip|[Rr]un)(?i:{_NUMBERED})"  # in capitals, these three may be features
)
ROW_NUMBER = re.compile(rf"(?i)|idx|index|row|x|v1|#|no\.?|nr|{_UNNAMED}")
# What R's read.csv calls the row numbers that write.csv left without a heading.
R_ROW_NUMBER = re.compile(r"X(\.\d+)?")
_FEWEST_OF_A_SCHEME = 5

# In a table with features in rows: columns that can hold numbers, yet describe the features.
ANNOTATION = re.compile(
    r"(?i)|.*(entrez|gene|tax|taxon|taxonomy|ncbi|probe|otu|feature|row)[ _.-]?id|id|idx|index|entrez|entrezgene"
    r"|chr|chrom|chromosome|start|end|stop|strand|pos|position|(gene[ _.-]?)?length|width|gc|confidence"
    rf"|(row )?(m/?z|rt|retention[ _.]time)|mass|{_UNNAMED}"
    r"|(gene|transcript|exon|tx|cds)[ _.-]?(start|end)(.*bp.)?|(effective|exonic|transcript|sequence)[ _.-]?length"
    r"|base[ _.]?mean|ave[ _.]?expr|log2?[ _.]?(fc|fold[ _.]?change|cpm)|lfcse|(adj[ _.]?)?[pq][ _.-]?val(ue)?|padj|fdr"
    r"|(mz|rt)(med|min|max)|npeaks|charge|mapinfo|(mol(ecular|\.)? ?weight|mw|coverage)( \[.*\])?|# .*"
)
# Injections and wells that a lab adds, and that no file of labels is expected to list.
NOT_A_SPECIMEN = re.compile(
    r"(?i)(.*[ _.-])?(qc|blank|pool(ed)?|buffer|calibrator|ntc|control_sample|(neg|plate)_ctrl)([\d _.-].*)?"
)
# Columns that may hold a time or a date of follow-up.
OF_TIME = re.compile(
    r"(?i).*(days?|weeks?|months?|years?|time|date|follow|contact|death|surgery|diagnos|enrol|entry|random|relapse"
    r"|died|censor|last[ _.-]?(seen|visit|fu)).*|t[_.]event|.*[a-z_]dt|(.*[ _.-])?(dod|dlc|l?fup?|dx)([ _.-].*)?"
)
# What Excel makes of MARCH1, SEPT2, DEC1 and OCT4.
EXCEL_DATE = re.compile(
    r"(?i)X?\d{1,2}[-. ]+(feb|mar|mrz|apr|sep|oct|okt|nov|dec|dez)([-. ]\d{2,4})?|(mar|sep|oct|dec)-\d\d"
    r"|\d{4}-\d\d-\d\d( 00:00:00)?|\d{1,2}[/.]\d{1,2}[/.]\d{4}"
)
# The checks want these columns: they may tell people or batches apart.
OF_SAMPLES = re.compile(rf"{PERSON.pattern}|{MAY_BE_PERSON.pattern}|{BATCH.pattern}")


def describes_samples(name: str) -> bool:
    """Return whether a column of this name may tell people or batches apart."""
    return bool(OF_SAMPLES.fullmatch(name))


def matching(pattern: re.Pattern[str], names: Sequence[str]) -> NDArray[np.bool_]:
    """Return which names match in full, quickly enough for a million of them."""
    found = pc.match_substring_regex(pa.array(names, pa.large_string()), f"^(?:{pattern.pattern})$")
    return found.to_numpy(zero_copy_only=False)


def in_a_scheme(names: Sequence[str]) -> NDArray[np.bool_]:
    """Return which names are built like several others, as those of one assay are. Plain words are no scheme.

    >>> in_a_scheme(["TP53", "CDK4", "IL6", "ERBB2", "MDM2", "dx_code"]).tolist()
    [True, True, True, True, True, False]
    """
    shapes = pa.array(names, pa.large_string())
    for run, mark in (("[A-Z]+", "A"), ("[a-z]+", "a"), ("[0-9]+", "0")):
        shapes = pc.replace_substring_regex(shapes, run, mark)
    # Long names, such as lineages, are alike only in how they begin.
    codes = pc.utf8_slice_codeunits(shapes, 0, 4).dictionary_encode().indices.to_numpy()
    is_words = pc.match_substring_regex(shapes, "^A?a([ _.-]a)*$").to_numpy(zero_copy_only=False)
    return (np.bincount(codes)[codes] >= _FEWEST_OF_A_SCHEME) & ~is_words
