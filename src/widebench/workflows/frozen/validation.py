"""What `validate` returns: the scores, with their verdict, figures and page."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from widebench.errors import require_known
from widebench.frozen.validation import Scores
from widebench.report.verdict.validation import validation_verdict

if TYPE_CHECKING:
    from widebench.report.page.files import Figure

_JSON = (
    *("measures", "verdict", "samples", "warnings", "classes", "positive", "threshold", "prevalence", "events"),
    *("horizon", "time_unit", "failures", "added_value", "characteristics", "cohort_measures", "unlike_training"),
    "recalibrated",
)


class Validation(Scores):
    """The verdict, the tables and the figures of a frozen model on new samples. docs/validation.md describes them."""

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """Return it for some scores."""
        return cls(**{field.name: getattr(scores, field.name) for field in fields(scores)})

    def __repr__(self) -> str:
        return f"<Validation of {self.card.model!r} on {self.samples:,} samples of {self.where!r}>"

    @cached_property
    def verdict(self) -> list[str]:
        """What the terminal and the page say, a paragraph each. Any failure comes first."""
        return validation_verdict(self).texts

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes that `--format json` prints."""
        return {name: getattr(self, name) for name in _JSON}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name."""
        from widebench.report.page.files import Figure
        from widebench.report.page.sections.blocks import Chart
        from widebench.report.page.sections.validation import validation_sections

        blocks = (block for blocks in validation_sections(self).values() for block in blocks)
        return {block.name: Figure.of(block) for block in blocks if isinstance(block, Chart)}

    def figure(self, name: str) -> "Figure":
        """Return one of `figures`, such as "roc". It has a `caption`, its `numbers` and `save(path)`."""
        require_known("figure", name, self.figures)
        return self.figures[name]

    def write_report(
        self,
        path: str | PathLike[str] | None = "validation.html",
        *,
        figures: str | PathLike[str] | None = None,
        figure_formats: Iterable[str] | str = "svg",
    ) -> Path | None:
        """Write the page, unless `path` is None, and any folder of `figures`, as `widebench.write_report` does."""
        from widebench.report.page.sections.validation import validation_sections
        from widebench.workflows.report import write_sections

        title = f"{self.card.model} on {self.where}"
        return write_sections("validation", title, validation_sections(self), path, figures, figure_formats)
