"""From results to a page."""

from os import PathLike
from pathlib import Path
from typing import Any

from widebench.analysis.analysis import Analysis
from widebench.errors import UserError
from widebench.report.page import render_page
from widebench.workflows.analyze import analyze

REPORT_FILE = "report.html"


def write_report(results: Any, path: str | PathLike[str] = REPORT_FILE) -> Path:
    """Write the verdict as one HTML file that needs no network. `results` is an analysis, or what `analyze` takes."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page, but {target} does not end in .html. Choose such a name.")
    page = render_page(results if isinstance(results, Analysis) else analyze(results))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page, "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write the report to {target} ({error.strerror}). Pass another --out.") from error
    return target
