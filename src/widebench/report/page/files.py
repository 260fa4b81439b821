"""A report's figures and tables as files, for a paper."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from widebench.analysis.result import Result
from widebench.data.cache import file_digest, write_whole
from widebench.errors import UserError, require_known
from widebench.report.figures.style import DRAWING_AIDS
from widebench.report.page.html import CANNOT_DRAW, can_draw
from widebench.report.page.layout import Layout
from widebench.report.page.sections.blocks import Block, Chart, SortableTable, Text
from widebench.report.tables import file_names, to_csv, to_latex
from widebench.report.wording import printable

PICTURE_FORMATS = ("svg", "png", "pdf")
_PNG_DOTS_AN_INCH = 300
_WRITTEN = ".widebench-files"  # a line for each file that was written: its SHA-256 and its path


@dataclass(frozen=True)
class Figure:
    """A figure of the report. A notebook draws it."""

    title: str
    caption: str
    spec: Mapping[str, Any] = field(repr=False)  # Vega-Lite
    numbers: pd.DataFrame = field(repr=False)  # what it is drawn from

    @classmethod
    def of(cls, chart: Chart) -> Self:
        """Return a chart of a page as a figure."""
        return cls(chart.title, chart.caption, chart.spec, _numbers(chart))

    def save(self, path: str | PathLike[str]) -> Path:
        """Write it as SVG, PNG or PDF, by the file's ending."""
        target = Path(path).expanduser()
        require_known("figure format", kind := target.suffix.lower().removeprefix("."), PICTURE_FORMATS)
        try:
            write_whole(target, picture(self.spec, kind))
        except OSError as error:
            raise UserError(f"Cannot write {target} ({error.strerror}). Choose another place.") from error
        return target

    def _repr_svg_(self) -> str:
        return picture(self.spec, "svg").decode()


def figures_of(result: Result) -> dict[str, Figure]:
    """Return the figures that the page opens with. Among several datasets, one's figures are named 'dataset/name'."""
    several = len(result.stored.datasets) > 1
    return {
        f"{dataset}/{block.name}" if dataset and several else block.name: Figure.of(block)
        for dataset, _, block in _opening_blocks(result)
        if isinstance(block, Chart)
    }


def picture(spec: Mapping[str, Any], kind: str) -> bytes:
    """Return a figure as the bytes of an SVG, PNG or PDF file."""
    if not can_draw():
        raise UserError(f"{CANNOT_DRAW} Save the figures where there is no such limit.")

    import vl_convert

    drawn = _drawable(spec)
    if kind == "svg":
        return vl_convert.vegalite_to_svg(drawn).encode()
    if kind == "png":
        return vl_convert.vegalite_to_png(drawn, ppi=_PNG_DOTS_AN_INCH)
    return vl_convert.vegalite_to_pdf(drawn)


def _drawable(part: Any) -> Any:
    """Return a specification without control characters, on which the renderer aborts the whole process."""
    if isinstance(part, Mapping):
        return {key: _drawable(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [_drawable(value) for value in part]
    return printable(part) if isinstance(part, str) else part


def stems_of(result: Result) -> Iterator[tuple[str, Block]]:
    """Yield each block that the page opens with, after the path of its files without their ending."""
    folders = file_names(result.varied(modality=None).stored.datasets.index)
    for dataset, name, block in _opening_blocks(result):
        yield f"datasets/{folders[dataset]}/{name}" if dataset else name, block


def write_figures(blocks: Iterable[tuple[str, Block]], folder: Path, formats: Sequence[str], page: str) -> None:
    """Write the figures, tables and methods text among some named blocks, and remove those of an earlier time.

    Where the folder has the files of another kind of page, these go in a folder within it, named `page`.
    """
    files, own = dict(_files(blocks, formats)), _WRITTEN if page == "report" else f"{_WRITTEN}-{page}"
    if any(other.name != own for other in folder.glob(f"{_WRITTEN}*")):
        folder /= page
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / own
    earlier = listing.read_text("utf-8", errors="replace").splitlines() if listing.is_file() else []
    lines = [f"{hashlib.sha256(content).hexdigest()}  {name}" for name, content in files.items()]
    write_whole(listing, "\n".join([*earlier, *lines, ""]).encode())  # both, in case the disk fills on the way
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, content)
    _remove_earlier_files(folder, [line for line in earlier if line not in lines])
    write_whole(listing, "\n".join([*lines, ""]).encode())


def _remove_earlier_files(folder: Path, lines: Sequence[str]) -> None:
    """Remove what was written here before and is unchanged. A file that has been edited is the user's."""
    for line in lines:
        digest, _, name = line.partition("  ")
        path = folder / name
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()) and file_digest(path) == digest:
            path.unlink()
            if path.parent != folder:
                with suppress(OSError):  # which it raises unless the folder is empty
                    path.parent.rmdir()


def _files(blocks: Iterable[tuple[str, Block]], formats: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path within the folder, and its content."""
    captions = []
    for stem, block in blocks:
        if isinstance(block, Chart):
            for kind in formats:
                yield f"{stem}.{kind}", picture(block.spec, kind)
            yield f"{stem}-numbers.csv", to_csv(_numbers(block)).encode()
            captions.append((stem, block.title, block.caption))
        elif isinstance(block, SortableTable):
            yield f"{stem}.csv", to_csv(block.values).encode()
            yield f"{stem}.tex", to_latex(block.text).encode()
        elif isinstance(block, Text) and block.style == "quotable":
            yield f"{stem}.txt", printable("\n\n".join(block.paragraphs) + "\n").encode()
    yield "captions.csv", to_csv(pd.DataFrame(captions, columns=["figure", "title", "caption"])).encode()


def _numbers(chart: Chart) -> pd.DataFrame:
    """Return what a figure was drawn from, with a row for each point."""
    table = pd.DataFrame(chart.spec["data"]["values"]).drop(columns=list(DRAWING_AIDS), errors="ignore")
    lists = [name for name, column in table.items() if isinstance(column.iat[0], list)]
    return table.explode(lists) if lists else table


def _opening_blocks(result: Result) -> Iterator[tuple[str | None, str, Block]]:
    """Yield each block with its dataset, if any, and its name. Predictions are the chosen model's, or the best's."""
    layout = Layout(result, opening_only=True)
    best = result.standings.best_earned.groupby("dataset")["model"].first().to_dict() | layout.chosen
    ranked_on = result.standings.results.datasets.index
    for section in layout.sections():
        for slot in section.slots:
            for (state, *_), blocks in slot.contents():
                dataset = state["dataset"] if "dataset" in slot.controls else None
                is_of_another = "model" in slot.controls and state["model"] != best.get(dataset)
                if dataset is None or (dataset in ranked_on and not is_of_another):
                    yield from ((dataset, getattr(block, "name", slot.name), block) for block in blocks)
