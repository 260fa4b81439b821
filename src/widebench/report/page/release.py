"""What a release tells its reader, on its page and in its README: how to check it, how to join it, and its files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from widebench.datasets.registry.released import RELEASED_ENTRIES
from widebench.errors import counted, listed
from widebench.report.wording import printable
from widebench.store.archive import ARCHIVE, PAGE, README
from widebench.store.database import DATABASE, MANIFEST
from widebench.version import __version__

WITHOUT_SAMPLES = (
    "This release leaves out every per-sample row. Its scores cannot be recomputed, and no model can join it."
)
_EXAMPLE = """import widebench as wb
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

model = wb.Model("my-model", classifier=KNeighborsClassifier(9), regressor=KNeighborsRegressor(9))"""
_ABOUT = {
    ARCHIVE: "The whole release, as one download.",
    README: "These instructions.",
    PAGE: "The report, which opens in a browser and needs no network.",
    MANIFEST: "The datasets, models and library versions, and the SHA-256 of each file.",
    "leaderboards.csv": "Each model's Elo and mean rank, in every cell.",
    "frontiers.csv": "Each model's standing on each dataset's frontier, in every cell.",
    "scores.csv": "Every metric, for each dataset, cell, fold and model.",
    "units.csv": "How each of those fits ended, and its time and memory.",
    "fallbacks.csv": "The fits that ran out of memory, and the smaller budgets that can stand in for them.",
    RELEASED_ENTRIES: "Where each dataset comes from, its licence and citation, and how it is read.",
    DATABASE: "The folds and predictions, from which every table follows.",
}


class Step(NamedTuple):
    """A paragraph, and what to type after reading it."""

    text: str
    code: str = ""


@dataclass(frozen=True)
class Guide:
    """A release's instructions, and what each of its files holds."""

    title: str
    steps: list[Step]
    files: dict[str, str]


def guide(files: Iterable[str], predictions: dict[str, str], not_fetched: Sequence[str]) -> Guide:
    """Return the guide to a release. `predictions` has each dataset's file, and `not_fetched` those with no source."""
    about = _ABOUT | {file: f"Each sample's truth and predictions in {name}." for name, file in predictions.items()}
    present = {ARCHIVE, README, MANIFEST, *files}
    described = {name: text for name, text in about.items() if name in present}
    check = f"You need widebench {__version__} or later. In the folder that has {ARCHIVE}, check that it is whole"
    verify = f"widebench verify {ARCHIVE}"
    if DATABASE not in present:
        return Guide("Check this release", [Step(f"{check}.", verify), Step(WITHOUT_SAMPLES)], described)
    data = "The release holds no features, so the data is fetched from its sources."
    if not_fetched:
        data = (
            f"The release holds no features, and {counted(len(not_fetched), 'dataset')} cannot be fetched: "
            f"{listed(not_fetched)}. Ask its keeper for the files, and put them in the same folder."
        )
    steps = [
        Step(f"{check}, and that the leaderboards follow from the predictions.", verify),
        Step("Write a file mine.py that defines your model. Any scikit-learn estimator will do.", _EXAMPLE),
        Step(
            "Fit it on this release's folds. No other model is fitted, and the last lines give your model's place and "
            f"what it adds to the frontier. {data}",
            f"widebench run --baseline {ARCHIVE} --models mine.py:model",
        ),
        Step(f"Both commands also take the address of {ARCHIVE}, or of its page, and then download it themselves."),
    ]
    return Guide("Add your model", steps, described)


def readme(name: str, datasets: int, told: Guide) -> str:
    """Return the guide as Markdown."""
    parts = [
        f"# {_as_text(name)}",
        f"This is a widebench release: a comparison of models on {counted(datasets, 'dataset')}.",
        f"## {told.title}",
    ]
    for step in told.steps:
        parts += [_as_text(step.text), *([f"```\n{step.code}\n```"] if step.code else [])]
    rows = [f"| `{file}` | {_as_text(text)} |" for file, text in told.files.items()]
    return "\n\n".join([*parts, "## Files", "\n".join(["| File | Content |", "|---|---|", *rows])]) + "\n"


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#]", r"\\\g<0>", " ".join(printable(text).split()))
