"""Text for the terminal. Names come from users, so none is read as markup."""

import re
import shutil
import sys
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn
from rich.table import Table
from rich.text import Text

from widebench.analysis.cohort.feature_tests import FeatureTests
from widebench.analysis.cohort.signature import Signature
from widebench.data.dataset import Dataset
from widebench.data.findings import revealed
from widebench.errors import counted, listed
from widebench.models.builtin import BuiltinModel
from widebench.models.spec import ModelSpec
from widebench.report.tables import TextTable
from widebench.report.verdict import Verdict
from widebench.report.verdict.feature_tests import how_many_pass, tests_table
from widebench.report.verdict.signature import features_table, sentences, sizes_table
from widebench.tasks import TASKS

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """Return text with no markup and no control characters."""
    return Text(_CONTROL_CHARACTERS.sub(" ", revealed(text)), style)


def console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """Return a console that wraps lines to a terminal's width, and leaves them whole in a file or a pipe."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = shutil.get_terminal_size().columns if is_terminal else 10_000
    return Console(stderr=stderr, quiet=quiet, width=width, highlight=False, force_jupyter=False)


def progress_bar(output: Console, *columns: ProgressColumn | str) -> Progress:
    """Return a progress bar, which is disabled where there is no terminal to draw it on."""
    drawn = output.is_terminal and not output.quiet
    return Progress(BarColumn(), *columns, console=output, transient=True, disable=not drawn, redirect_stdout=False)


def print_table(table: TextTable, output: Console) -> None:
    """Print a table with its title and its note."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in table.fields:
        # Folded, never cut short: half a number is a wrong number.
        grid.add_column(plain(name), justify="right" if name in table.numeric else "left", overflow="fold")
    for row in table.fields.itertuples(index=False):
        grid.add_row(*map(plain, row))
    output.print(plain(table.title, "bold"), grid if len(table.fields) else "None.", sep="\n")
    if table.note:
        output.print(plain(table.note, "dim"))


def print_tables(tables: Iterable[TextTable], output: Console) -> None:
    """Print tables with an empty line between them."""
    for position, table in enumerate(tables):
        if position:
            output.print()
        print_table(table, output)


def print_verdict(verdict: Verdict, output: Console) -> None:
    """Print a verdict's title, alerts, fixes, answers, tables and sentences."""
    output.print(Text.assemble(plain(verdict.title, "bold"), ": ", plain(verdict.scope)), end="\n\n")
    for lines, style in ((verdict.alerts, "bold yellow"), ([f"Put right: {fix}" for fix in verdict.fixes], "")):
        if lines:
            output.print(plain("\n".join(lines), style), end="\n\n")
    if verdict.answers:
        print_answers(verdict.answers, output)
    if verdict.answers and verdict.tables:
        output.print()
    print_tables(verdict.tables, output)
    if verdict.sentences:
        output.print()
        output.print(plain(" ".join(verdict.sentences), "bold"))


def print_answers(answers: Mapping[str, str], output: Console) -> None:
    """Print each answer after its heading, wrapped into a column."""
    indent = max(map(len, answers)) + 2
    for heading, answer in answers.items():
        lines = textwrap.wrap(plain(answer).plain, max(20, output.width - indent), break_on_hyphens=False)
        output.print(Text.assemble((heading.ljust(indent), "bold"), ("\n" + " " * indent).join(lines)))


def print_warnings(warnings: Iterable[str], output: Console) -> None:
    """Print each warning on a line of its own."""
    for warning in warnings:
        output.print(Text.assemble(("Warning: ", "yellow"), plain(warning)))


class Terminal:
    """What a command says as it works, on standard error."""

    def __init__(self, quiet: bool = False) -> None:
        self.output = console(stderr=True, quiet=quiet)
        self._closing_warnings: list[str] = []
        self.run_folder: Path | None = None  # once a run has announced where it writes

    def say(self, text: str, style: str = "") -> None:
        """Print a line."""
        self.output.print(plain(text, style))

    def warn_at_the_end(self, text: str) -> None:
        """Keep a warning for `close`. A quiet run, which must not pass it over, raises a Python warning."""
        self._closing_warnings.append(text)
        if self.output.quiet:
            warnings.warn(text, stacklevel=1)

    def close(self) -> None:
        """Print the warnings that were kept for the end."""
        print_warnings(self._closing_warnings, self.output)

    def introduce(self, models: Sequence[ModelSpec], left_out: Mapping[str, str]) -> None:
        """Say which models were left out and why, and which have weights with a restricted licence."""
        for obstacle in dict.fromkeys(left_out.values()):
            names = listed((name for name in left_out if left_out[name] == obstacle), most=30)
            print_warnings([f"Left out: {names}, as {obstacle}"], self.output)
        if left_out:
            self.warn_at_the_end(
                f"Left out, as they cannot run here: {listed(left_out, most=30)}. 'widebench models' says why."
            )
        ours = [model.base for model in models if isinstance(model.base, BuiltinModel)]
        if names := listed(dict.fromkeys(model.name for model in ours if not model.commercial_use)):
            self.say(f"The weights of {names} are licensed for non-commercial use only.")

    def describe(self, dataset: Dataset, with_notes: bool = True) -> None:
        """Print a dataset's shape and targets, and the notes on how it was read."""
        facts = [f"{dataset.X.shape[0]:,} samples x {dataset.X.shape[1]:,} features"]
        if targets := TASKS[dataset.task].describe(dataset.y):
            facts.append(targets)
        if dataset.cohorts is not None:
            facts.append(f"each of {len(set(dataset.cohorts)):,} cohorts held out once")
        if dataset.groups is not None:
            facts.append(f"split by {len(set(dataset.groups)):,} groups")
        elif dataset.cohorts is None:
            facts.append("split by row")
        self.say(f"{dataset.name}: {'; '.join(facts)}.")
        for note in dataset.notes if with_notes else ():
            self.say(f"  {note}", "dim")
        if shared := _groups_in_several_cohorts(dataset):
            self.say(
                f"  The rows of {counted(shared, 'group')} lie in several cohorts. While a cohort is held out, its "
                "groups' other rows are left out of training."
            )


def _groups_in_several_cohorts(dataset: Dataset) -> int:
    if dataset.groups is None or dataset.cohorts is None:
        return 0
    cohorts = Counter(group for group, _ in set(zip(dataset.groups, dataset.cohorts, strict=True)))
    return sum(count > 1 for count in cohorts.values())


def print_signature(signature: Signature, output: Console) -> None:
    """Print its features, its panels' scores, and what follows from them."""
    print_table(features_table(signature), output)
    if len(signature.sizes) > 1:
        output.print()
        print_table(sizes_table(signature), output)
    output.print()
    output.print(plain(" ".join(sentences(signature)), "bold"))


def print_tests(tests: FeatureTests, top: int, output: Console) -> None:
    """Print the features with the least p, and how many pass."""
    print_table(tests_table(tests, top), output)
    output.print()
    output.print(plain(" ".join(how_many_pass(tests)), "bold"))
