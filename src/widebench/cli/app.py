"""The `widebench` command."""

import atexit
import gc
import signal
import sqlite3
import sys
from typing import Annotated

import typer

from widebench.cli import analyze, check, datasets, embed, frozen, models, release, report, run, signature
from widebench.data.findings import OpenQuestions
from widebench.errors import UserError
from widebench.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 400_000  # more than the imports make. At Python's default, it is a fifth of their time.

app = typer.Typer(
    help="Which model should I use on this wide biomedical table, and is the difference real?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(run.run, check.check, run.demo, run.status, analyze.analyze, report.report, models.models),
    *(signature.signature, frozen.freeze, frozen.predict, frozen.validate),
    *(release.export, release.verify, release.merge, release.offer, release.review, embed.embed),
):
    app.command()(command)
app.add_typer(datasets.app, name="datasets")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"widebench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. A user's mistake exits with 2, and a fault of the machine with 1, with no traceback."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the system frees all the memory anyway
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    try:
        app(prog_name="widebench")
    except OpenQuestions as asked:
        typer.echo(asked.with_commands(["widebench", *sys.argv[1:]]), err=True)
        sys.exit(2)
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except (OSError, sqlite3.Error, MemoryError) as error:  # the machine's trouble, such as a full disk
        cause = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        typer.echo(" ".join([f"Error: {cause}", *getattr(error, "__notes__", ())]), err=True)
        sys.exit(1)
