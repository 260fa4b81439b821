"""The page of every feature's own test."""

from collections.abc import Iterator, Sequence

from widebench.analysis.cohort.effects import ALPHA
from widebench.analysis.cohort.feature_tests import FeatureTests
from widebench.report.figures.signature import volcano
from widebench.report.page.sections.blocks import Block, Chart, SortableTable, Text
from widebench.report.tables import file_names
from widebench.report.verdict.feature_tests import effect_in_words, how_many_pass, methods, tests_table

_ROWS = 100


def tests_sections(found: Sequence[FeatureTests]) -> dict[str, list[Block]]:
    """Return a section for each dataset. That of an only one has no title."""
    if len(found) == 1:
        return {"": list(_blocks(found[0], ""))}
    stems = file_names(tests.dataset for tests in found)
    return {stems[tests.dataset]: list(_blocks(tests, f"{stems[tests.dataset]}-")) for tests in found}


def _blocks(tests: FeatureTests, prefix: str) -> Iterator[Block]:
    first, *rest = how_many_pass(tests)
    yield Text([first, " ".join(rest)], "answer")
    drawn = tests.features.dropna(subset="effect")
    blocks = dict(list(drawn.groupby("block"))) if "block" in drawn else {"": drawn}
    for block, stem in file_names(blocks).items():
        spec = volcano(features := blocks[block], ALPHA)
        caption = f"Each dot is a feature of {tests.dataset}. The effect is {effect_in_words(tests, features)}."
        if hidden := len(features) - len(spec["data"]["values"]):
            caption += f" {hidden:,} dots that others would cover are left out."
        name, title = (f"volcano-{stem}", f"Volcano plot of {block}") if block else ("volcano", "Volcano plot")
        yield Chart(prefix + name, title, caption, spec)
    yield SortableTable(f"{prefix}feature-tests", tests_table(tests, _ROWS), tests.features)
    yield Text([" ".join(methods(tests))], "quotable")
