"""From results to a page, and to figures."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from widebench.analysis.result import Result
from widebench.data.cache import write_whole
from widebench.errors import UserError, require_known
from widebench.report.page.files import PICTURE_FORMATS, stems_of, write_figures
from widebench.report.page.html import marked_stale, render_page, render_sections, vega
from widebench.report.page.sections.blocks import Block
from widebench.store.run import Run
from widebench.store.writer import resumable
from widebench.version import __version__
from widebench.workflows.analyze import analyze

REPORT_FILE = "report.html"


def write_report(
    results: Any,
    path: str | PathLike[str] = REPORT_FILE,
    *,
    figures: str | PathLike[str] | None = None,
    figure_formats: Iterable[str] | str = "svg",
) -> Path:
    """Write one HTML file that needs no network.

    Parameters
    ----------
    results : Analysis, or what `analyze` takes
        The page opens under an analysis's options.
    path : path
    figures : folder, optional
        Also write the figures there with their captions and numbers, and the tables as CSV and LaTeX. What an earlier
        call wrote there is removed, unless it has been edited.
    figure_formats : any of "svg", "png" and "pdf"
    """
    target, formats = page_path(path), _formats(figure_formats)
    analysis = results if isinstance(results, Result) else analyze(results)
    _write(target, render_page(analysis), stems_of(analysis), figures, formats, "report")
    return target


def write_sections(
    kind: str,
    title: str,
    sections: Mapping[str, Sequence[Block]],
    path: str | PathLike[str] | None,
    figures: str | PathLike[str] | None,
    figure_formats: Iterable[str] | str,
) -> Path | None:
    """Write the same for a page without controls, or without a `path` only its figures."""
    target, formats = None if path is None else page_path(path), _formats(figure_formats)
    stems = {heading: heading.lower() or "methods" for heading in sections}  # of a text, which has no name
    named = [(getattr(block, "name", stems[heading]), block) for heading in sections for block in sections[heading]]
    _write(target, render_sections(title, sections) if target else "", named, figures, formats, kind)
    return target


def page_path(path: str | PathLike[str]) -> Path:
    """Return the path, or raise `UserError` if it is not that of a web page."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page, but {target} does not end in .html. Choose such a name.")
    return target


def _formats(given: Iterable[str] | str) -> list[str]:
    formats = [kind.lower() for kind in ([given] if isinstance(given, str) else given)]
    for kind in formats:
        require_known("figure format", kind, PICTURE_FORMATS)
    return formats


def _write(
    target: Path | None,
    page: str,
    blocks: Iterable[tuple[str, Block]],
    figures: str | PathLike[str] | None,
    formats: list[str],
    kind: str,
) -> None:
    try:
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, page.encode())
        if figures is not None:
            write_figures(blocks, Path(figures).expanduser(), formats, kind)
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or target} ({error.strerror}). Choose another place.") from error


def refresh_report(run: Run, analysis: Result) -> Path:
    """Write the report in a run's folder, unless it is there and the run is unchanged: a large one takes minutes."""
    path = run.folder / REPORT_FILE
    settings = hashlib.sha256(repr(analysis.settings).encode()).hexdigest()[:16]  # with the operating point
    stamp = f"\n<!-- {__version__} {settings} figures={bool(vega())} {run.state()} -->\n".encode()
    if not (path.is_file() and path.read_bytes().endswith(stamp)):
        with resumable(run.folder):
            write_whole(path, render_page(analysis).encode() + stamp)
    return path


def mark_report_if_stale(folder: Path) -> None:
    """Put a notice on the report in a run's folder, unless it is known to show the run as it is now."""
    path = folder / REPORT_FILE
    with suppress(OSError, UserError):  # there is no report, or the run has a fault of its own that must not be hidden
        if not (page := path.read_bytes()).endswith(f" {Run(folder).state()} -->\n".encode()):
            write_whole(path, marked_stale(page))
