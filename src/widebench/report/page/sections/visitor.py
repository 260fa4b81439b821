"""What a visitor asks of a benchmark: what to try first on data like theirs, and what each model is like."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.benchmark.starting import WORTH_OF_THE_REST
from widebench.analysis.result import Result
from widebench.errors import counted, listed
from widebench.protocol.grid import FULL, size_order
from widebench.report.page.sections.blocks import Block, Facts, Text, plain_table
from widebench.report.verdict.labels import marked, marks_note
from widebench.report.wording import TEST_NAMES, duration, metric_label


def kind_of(row: Any) -> str:
    """Return the words for the kind of data in a row of `try_first`."""
    return ", ".join([row.modality if pd.notna(row.modality) else "any data", *[row.task] * pd.notna(row.task)])


def sizes_of(table: pd.DataFrame) -> dict[str, str]:
    """Return the sample budgets in `try_first`, each with its words. There is one, unnamed, without a grid."""
    sizes = sorted(set(table["samples"].dropna()), key=size_order)
    return {str(size): "all that a dataset has" if size == FULL else f"about {size:,}" for size in sizes} or {"": ""}


def try_first(result: Result, row: Any) -> Iterator[Block]:
    """Yield the answer in a row of `try_first`, and what it rests on."""
    names = marked(result)
    first, second, these = names[row.first], names[row.second], counted(row.datasets, "dataset")
    fit = f" A fit took {duration(row.fit_seconds)}." if pd.notna(row.fit_seconds) else ""
    evidence = f"{these} of this kind. There, {first} had a mean rank of {row.mean_rank:.1f} among {row.models} models."
    if row.best_on_these != row.first:
        evidence += f" On that evidence alone {names[row.best_on_these]} would be first, which may be luck."
    if row.datasets < FEWEST_DATASETS_FOR_INTERVALS:
        evidence += f" That is little, so the answer rests mostly on the {row.other_datasets} datasets of other kinds."
    answers = {
        "Try first": f"{first}.{fit}",
        "Then": f"{second}, which scored better than {first} on {row.second_wins} of {these}.",
        "Evidence": evidence,
    }
    yield Facts(answers, "answers")


def every_answer(result: Result, table: pd.DataFrame) -> Iterator[Block]:
    """Yield how the answers were found, and a table of them all."""
    names, metrics = marked(result), listed(map(metric_label, dict.fromkeys(result.stored.datasets["metric"])))
    rule = (
        f"Models are rated by Elo, on {metrics}. Each dataset of the kind counts once, and all the others together "
        f"as at most {WORTH_OF_THE_REST}. Only the choices above change this part. No model is best everywhere, so "
        f"compare a few on your own table, with 'widebench run'.{marks_note(result)}"
    )
    yield Text([rule], "note")
    shown = table.assign(**{column: table[column].map(names) for column in ("first", "second", "best_on_these")})
    shown = shown.fillna({"modality": "any"}).drop(columns=["other_datasets", "models", "fit_seconds", "features"])
    yield plain_table("try-first", "Every kind and size", shown, marks_note(result).strip(), folded=True)


def models(result: Result) -> Iterator[Block]:
    """Yield a folded section for each ranked model."""
    standings, names = result.standings, marked(result)
    datasets, table = len(standings.results.datasets), result.models()
    can_tell = standings.test.can_reject().any()
    yield Text(
        [f"Best first. Failures are over all sizes, and the rest follows the controls.{marks_note(result)}"], "note"
    )
    for row in table.astype(object).where(table.notna(), None).itertuples():
        test = f"by the {TEST_NAMES[standings.test.name]}"
        place = f"{row.place} of {table['place'].count()}, from {row.datasets} of {counted(datasets, 'dataset')}."
        typical, most = duration(row.fit_seconds), duration(row.most_fit_seconds)
        cost = f"{typical} a fit on the median dataset, and {most} on the slowest."
        failures = f"{row.failed_fits:,} of {counted(row.fits, 'fit')}, on {row.failed_on}. The causes: {row.causes}."
        facts = {
            "Method": row.summary,
            "Tasks": row.tasks,
            "Licence": row.licence or "Not stated",
            "Pretrained on": row.pretrained_on and f"{row.pretrained_on}, which may include these datasets",
            "Place": row.place and place,
            "Cost": row.fit_seconds is not None and cost,
            "Failures": failures
            if row.failed_fits
            else result.result_set.metrics and f"None in {counted(row.fits, 'fit')}.",
            "Irreplaceable": can_tell and f"On {row.irreplaceable_on or 'no dataset'}, {test}.",
            "Below median": can_tell and f"On {row.fallible_on or 'no dataset'}.",
        }
        yield Facts({term: text for term, text in facts.items() if text}, title=names[row.model])
