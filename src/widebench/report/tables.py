"""Tables as people and programs read them: text for the terminal or the page, LaTeX, JSON and CSV."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from widebench.report.wording import ABSENT, decimals_for, number, rating, yes_or_no

_SIGNS = "αβγδεζηθικλμµνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥±×"  # noqa: RUF001
_NAMES_OF_SIGNS = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu mu nu xi pi rho sigma tau upsilon varphi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega leq geq pm times"
)
_NOT_IN_LATEX = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿČčĚěŁłŃńŇňŐőŒœŘřŚśŞşŠšŰűŹ-žĆćĞğ]")  # in its default fonts
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "²": r"\textsuperscript{2}"}
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in zip(_SIGNS, _NAMES_OF_SIGNS.split(), strict=True)}
    | {"`": r"\textasciigrave{}", "\N{MINUS SIGN}": "-", "\N{EN DASH}": r"\textendash{}"}
    | {"\N{RIGHT SINGLE QUOTATION MARK}": "'", "°": r"\textdegree{}", "†": r"\dag{}"}
    # After a row's end, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
    | dict.fromkeys([*map(chr, range(32)), "\x7f"], " ")
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")  # the last so that the apostrophe can be taken off again


@dataclass(frozen=True)
class TextTable:
    """A table whose fields are already written out."""

    title: str
    fields: pd.DataFrame  # of strings
    numeric: frozenset[str]  # the columns to align on the right
    note: str = ""


def frame_table(title: str, frame: pd.DataFrame, note: str = "") -> TextTable:
    """Return any data frame as text, with its own column names."""

    def texts(column: pd.Series) -> list[str]:
        if column.dtype.kind == "f":
            if str(column.name).startswith("elo") and column.abs().max() > 1:  # not a correlation with Elo
                return [rating(value) for value in column]
            # Value by value, as one column can hold an F1 of 0.8 and an RMSE of 30,000.
            return [
                number(value, 3 if 0.01 <= abs(value) < 10 else decimals_for(pd.Series([value])))
                for value in column.round(12)
            ]
        if column.dtype.kind == "b":
            return [ABSENT if pd.isna(value) else yes_or_no(value) for value in column]
        return [ABSENT if pd.isna(value) else str(value) for value in column]

    fields = pd.DataFrame({str(name): texts(column) for name, column in frame.items()})
    numeric = frozenset(str(name) for name, column in frame.items() if column.dtype.kind in "fiu")
    return TextTable(title, fields, numeric, note)


def escaped(text: str) -> str:
    """Return the text so that LaTeX prints it as it is. A character that pdflatex would stop at is spelt out."""

    def spelt(found: re.Match[str]) -> str:
        plain = unicodedata.normalize("NFKD", found[0])[0]
        return plain if plain.isascii() and plain.isalnum() else f"(U+{ord(found[0]):04X})"

    known = unicodedata.normalize("NFC", text).translate(_ESCAPES).replace("--", "-{}-").strip()
    return _NOT_IN_LATEX.sub(spelt, known)


def to_latex(table: TextTable) -> str:
    """Return a tabular alone, so that the paper's own table environment can hold it."""
    fields = table.fields
    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [fields.columns, *fields.to_numpy()])
    alignment = "".join("r" if name in table.numeric else "l" for name in fields)
    lines = [
        f"% {escaped(table.title)}. Needs \\usepackage{{booktabs}}. {escaped(table.note)}".strip(),
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def to_json(content: Mapping[str, Any]) -> str:
    """Return JSON in which data frames are lists of rows, at full precision, with null for a missing value."""

    def plain(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return value.astype(object).where(value.notna(), None).to_dict("records")
        return asdict(value)

    return json.dumps(content, indent=2, default=plain, allow_nan=False)


def to_csv(frame: pd.DataFrame) -> str:
    """Return CSV in which text that a spreadsheet would run as a formula has a leading apostrophe."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

    return frame.astype(object).map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def file_names(names: Iterable[str]) -> dict[str, str]:
    """Return, for each of a user's names, one that is safe on any file system and unlike the others."""
    safe = {name: re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60] for name in sorted(names)}
    return {name: f"{position:02}-{text}" for position, (name, text) in enumerate(safe.items(), 1)}
