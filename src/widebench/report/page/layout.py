"""The report's parts in order, and what each shows under every setting of the controls."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.report.page.sections import (
    answer,
    comparing,
    completeness,
    datasets,
    diagnostics,
    estimates,
    features,
    grid,
    leaderboard,
    methods,
    visitor,
)
from widebench.report.page.sections.blocks import Block, Chart, SortableTable, Text, if_any
from widebench.report.page.settings import ALL, Control, PageSettings
from widebench.report.verdict.chosen import Chosen, chosen_models

State = dict[str, str]
Contents = Iterator[tuple[list[State], Iterable[Block]]]  # what is shown, with the settings that show it
Show = Callable[[Result], Iterable[Block]]

_SHARED = ("cell", "metric", "modality", "failures")
EVERY_CONTROL = (*_SHARED, "test")
_UNFINISHED = "Partial: the run is unfinished, and each size rests on what it has whole."


@dataclass(frozen=True)
class Slot:
    """A place on the page, whose content follows some controls."""

    name: str
    controls: tuple[str, ...]  # that it depends on
    contents: Callable[[], Contents]
    choosers: tuple[str, ...] = ()  # the controls that stand just above it
    if_empty: str = ""  # why it shows nothing under some settings


@dataclass(frozen=True)
class Section:
    """A titled part of the page."""

    name: str
    title: str
    slots: list[Slot]


class Layout:
    """The page's sections. With `opening_only`, each slot has only what it opens with, for every dataset."""

    def __init__(self, result: Result, opening_only: bool = False) -> None:
        self.settings, self._result, self._opening_only = PageSettings(result), result, opening_only
        result_set = self.settings.opening.result_set
        best_first = result.standings.results.models.index[result.standings.order]
        self._models = list(dict.fromkeys([*best_first, *result_set.ranked]))
        everyone = {name: name for name in dict.fromkeys([*self._models, *result_set.models.index])}
        first = result.standings.results.datasets.index[0]
        self.chosen = {choice.dataset: choice.model for choice in result.choices}
        self.controls = self.settings.controls | {
            "dataset": Control("Dataset", {name: name for name in sorted(self.settings.datasets)}, first),
            "model": Control("Model", everyone, self.chosen.get(first, self._models[0])),
            "one": Control("Compare", {name: name for name in self._models}, self._models[0]),
            "other": Control("with", {name: name for name in self._models}, self._models[:2][-1]),
        }
        self._advice = None if result.is_spoilt else if_any(self.settings.whole.try_first)
        if self._advice is not None:
            kinds, sizes = list(map(visitor.kind_of, self._advice.itertuples())), visitor.sizes_of(self._advice)
            size = str(result.options.cell and result.options.cell.samples)
            self.controls["kind"] = Control("My data", {kind: kind for kind in kinds}, kinds[0])
            self.controls["size"] = Control("Training samples", sizes, size if size in sizes else next(iter(sizes)))
        self.opening = {name: control.opening for name, control in self.controls.items()}

    def sections(self) -> list[Section]:
        """Return the sections in order. Their contents are made only when asked for."""
        result, alone = self._result, len(self.settings.datasets) == 1
        evidence = ("cell", "failures")
        curves = Slot("curves", ("metric", "failures", "dataset"), self._curves)
        over_the_grid = [Slot("grid", ("metric", "modality", "failures"), self._grid)]
        absent = "At these settings, no model has a score on every fold of this dataset."
        predictions = Slot(
            "predictions",
            (*evidence, "dataset", "model"),
            partial(self._predictions, evidence),
            ("model",),
            "At these settings, this model lacks predictions for some fold of this dataset.",
        )
        by_dataset = [
            self._each("collection", ("modality",), datasets.collection),
            Slot("facts", ("dataset",), self._facts, ("dataset",)),
            Slot("folds", ("cell", "metric", "failures", "dataset"), self._folds, if_empty=absent),
        ]
        boards = [
            Slot("leaderboard", EVERY_CONTROL, self._boards),
            self._each("best", _SHARED, leaderboard.best_on_each),
        ]
        frontiers = [
            self._each("frontier", EVERY_CONTROL, leaderboard.frontier),
            self._each("smallest", EVERY_CONTROL, leaderboard.smallest_set),
        ]
        pairs = self._each("pairs", _SHARED, partial(comparing.head_to_head, models=self._models), ("one", "other"))
        comparisons = [
            Section("pairs", "Head to head", [pairs]),
            Section("cost", "Cost", [self._each("cost", _SHARED, comparing.cost)]),
        ]
        differences = self._of_chosen("differences", estimates.differences)
        cohorts = self._of_chosen("cohorts", estimates.cohorts)
        measures = [
            self._of_chosen("measures", estimates.measures),
            self._of_chosen("probabilities", estimates.probabilities),
            self._of_chosen("survival", estimates.survival),
        ]
        worth = [self._of_chosen("added", features.beside_covariates), self._of_chosen("blocks", features.by_block)]
        signature = self._of_each_dataset("signature", features.signatures)
        if self.settings.is_of_one_cohort:  # which has no means over folds, as they would be a second score
            middle = [
                Section("leaderboard", "Scores", [differences]),
                Section("worth", "Added value", worth),
                Section("cohorts", "Other sites", [cohorts]),
                Section("measures", "Measures", [*measures, self._of_chosen("predictions", estimates.own_predictions)]),
                Section("signature", "Signature", [signature]),
                Section("grid", "Learning curves", [curves]),
                Section("datasets", "Dataset", [Slot("facts", ("dataset",), self._facts)]),
            ]
        elif alone:
            middle = [
                Section("leaderboard", "Scores", [differences, *boards]),
                Section("worth", "Added value", worth),
                Section("cohorts", "Other sites", [cohorts]),
                Section("signature", "Signature", [signature]),
                Section("measures", "Measures", [*measures, predictions]),
                Section("grid", "Grid", [*over_the_grid, curves]),
                *comparisons,
                Section("datasets", "Dataset", by_dataset),
                Section("frontier", "Frontier", frontiers),
            ]
        else:
            quoted = Section(
                "estimates", "Scores to quote", [self._each("estimates", _SHARED, estimates.on_each_dataset)]
            )
            ranking = Section("leaderboard", "Leaderboard", boards)
            of_the_chosen = [differences, *worth, cohorts, signature, *measures]
            note = self._of_each_dataset("of-the-chosen", self._note_on_the_chosen)
            of_the_chosen = [predictions, note, *of_the_chosen]
            if not self.settings.is_whole:  # every model's predictions would take seconds, and half of the file
                of_the_chosen[:2] = [note, self._of_chosen("predictions", estimates.own_predictions)]
            few = len(self.settings.datasets) < FEWEST_DATASETS_FOR_INTERVALS
            middle = [
                *([quoted, ranking] if few else [ranking]),
                *self._what_to_try(),
                Section("models", "Models", [self._each("models", EVERY_CONTROL, visitor.models)]),
                Section("frontier", "Frontier", frontiers),
                Section("grid", "Grid", over_the_grid),
                *comparisons,
                *([] if few else [quoted]),
                Section("datasets", "Datasets", [*by_dataset, curves, *of_the_chosen]),
            ]
        if not result.is_spoilt:
            middle.append(
                Section("diagnostics", "Diagnostics", [self._at_opening("diagnostics", diagnostics.diagnostics)])
            )
        progress = self._once("completeness", partial(completeness.completeness, result))
        return [
            Section("answer", "", [Slot("answer", EVERY_CONTROL, self._answers)]),
            *(replace(section, slots=list(map(self._marked, section.slots))) for section in middle),
            Section("completeness", "Completeness", [progress]),
            Section("methods", "Methods", [self._at_opening("methods", methods.methods)]),
        ]

    def _what_to_try(self) -> Iterator[Section]:
        if (table := self._advice) is None:
            return
        whole = self.settings.whole

        def answers() -> Contents:
            for row in table.itertuples():
                state = {"kind": visitor.kind_of(row), "size": str(row.samples or "")}
                yield [self.opening | state], visitor.try_first(whole, row)

        absent = "No dataset of this kind was run with so many samples. Choose another number."
        answer = Slot("try-first", ("kind", "size"), answers, ("kind", "size"), absent)
        every = self._once("try-first-table", partial(visitor.every_answer, whole, table))
        yield Section("try-first", "What to try first", [answer, every])

    def _marked(self, slot: Slot) -> Slot:
        """Return a slot whose figures and tables say so if the run is unfinished, as each may be copied alone."""

        def contents() -> Contents:
            for states, blocks in slot.contents():
                result = (self.settings.at(states[0]) if "cell" in slot.controls else None) or self._result
                mark = result.partial.basis if result.partial and slot.name not in ("grid", "curves") else _UNFINISHED
                yield states, [_with_mark(block, mark) for block in blocks]

        return replace(slot, contents=contents) if self._result.partial and slot.name != "facts" else slot

    def _analyses(self, names: tuple[str, ...], **fixed: str) -> Iterator[tuple[list[State], Result]]:
        """Return each distinct analysis under these controls that has scores to show, with its settings."""
        return ((states, found) for states, found in self._every(names, **fixed) if found and not found.is_spoilt)

    def _every(self, names: tuple[str, ...], **fixed: str) -> Iterator[tuple[list[State], Result | None]]:
        """Return each distinct analysis under these controls, with the settings that give it."""
        states: dict[Result | None, list[State]] = {}
        for state in self.settings.states(*(() if self._opening_only else names)):
            states.setdefault(self.settings.at(state | fixed), []).append(self.opening | state)
        return ((same, result) for result, same in states.items())

    def _each(self, name: str, controls: tuple[str, ...], show: Show, choosers: tuple[str, ...] = ()) -> Slot:
        def contents() -> Contents:
            return ((states, show(result)) for states, result in self._analyses(controls))

        return Slot(name, controls, contents, choosers)

    def _answers(self) -> Contents:
        nothing = Text(["Under these settings, no model has a score on every fold of a dataset."], "answer")
        for states, result in self._every(EVERY_CONTROL):
            if result:
                yield states, answer.answer(result)
            else:
                yield states, [nothing]

    def _of_chosen(self, name: str, show: Callable[[Chosen], Iterable[Block]]) -> Slot:
        """Return a slot about each dataset's chosen model."""

        def of_each(result: Result) -> Iterator[tuple[str, list[Block]]]:
            return ((chosen.dataset, list(show(chosen))) for chosen in chosen_models(result))

        return self._of_each_dataset(name, of_each)

    def _of_each_dataset(self, name: str, show: Callable[[Result], Iterable[tuple[str, list[Block]]]]) -> Slot:
        """Return a slot that rests on estimates. Among several datasets it keeps to the opening settings."""
        alone = len(self.settings.datasets) == 1
        controls = ("cell", "metric", "failures") if alone else ()

        def contents() -> Contents:
            for states, result in self._analyses(controls):
                for dataset, blocks in show(result):
                    yield [state | {"dataset": dataset} for state in states], blocks

        return Slot(name, (*controls, "dataset"), contents)

    def _boards(self) -> Contents:
        """Yield each leaderboard. That of one dataset has no frontier counts, so it serves under every test."""
        alike: dict[object, tuple[list[State], Result]] = {}
        for states, result in self._analyses(EVERY_CONTROL):
            key = id(result.standings.compared) if len(result.standings.results.datasets) == 1 else result
            alike.setdefault(key, ([], result))[0].extend(states)
        return ((states, leaderboard.leaderboard(result)) for states, result in alike.values())

    def _once(self, name: str, show: Callable[[], Iterable[Block]]) -> Slot:
        return Slot(name, (), lambda: iter([([self.opening], show())]))

    def _at_opening(self, name: str, show: Show) -> Slot:
        return self._once(name, lambda: self._with_opening_note(list(show(self._result))))

    def _note_on_the_chosen(self, result: Result) -> Iterator[tuple[str, list[Block]]]:
        for choice in result.choices:
            about = f"The rest of this part is about {choice.model}, the model chosen for {choice.dataset}."
            yield choice.dataset, [Text([" ".join([about, *self._fixed("It")])], "note")]

    def _with_opening_note(self, blocks: list[Block]) -> list[Block]:
        note = self._fixed("This part")
        return [Text(note, "note"), *blocks] if blocks and note else blocks

    def _fixed(self, subject: str) -> list[str]:
        """Return sentences that say that something keeps to the opening settings, if there are others."""
        controls = [self.controls[name] for name in _SHARED]
        settings = "; ".join(
            f"{control.label.lower()}: {control.options[control.opening]}"
            for control in controls
            if len(control.options) > 1
        )
        return [f"{subject} does not follow the controls, and stays at {settings}."] if settings else []

    def _over_the_grid(self, *names: str) -> Iterator[State]:
        states = self.settings.states(*(() if self._opening_only else names))
        return (
            self.opening | state
            for state in states
            if self.settings.is_whole or state["metric"] == self.opening["metric"]
        )

    def _grid(self) -> Contents:
        for state in self._over_the_grid("metric", "modality", "failures"):
            across = (state | {"cell": cell} for cell in self.controls["cell"].options)
            found = (self.settings.at(each) for each in across if self.settings.holds(each))
            by_cell = {each.options.cell: each for each in found if each and each.options.cell}
            if result := self.settings.across_cells(state):
                yield [state], grid.grid(result, by_cell)

    def _curves(self) -> Contents:
        for state in self._over_the_grid("metric", "failures"):
            state |= {"modality": ALL}
            result = self.settings.across_cells(state)
            if result and (curves := if_any(result.curves)) is not None:
                for name, rows in curves.groupby("dataset"):
                    yield [state | {"dataset": name}], grid.learning_curves(result, rows)

    def _facts(self) -> Contents:
        for name in self.settings.datasets:
            yield [self.opening | {"dataset": name}], datasets.facts(self.settings.whole, name)

    def _by_dataset(self, *names: str) -> Iterator[tuple[list[State], Result, int]]:
        for states, result in self._analyses(names, modality=ALL):
            for position, name in enumerate(result.standings.compared.datasets.index):
                yield [state | {"dataset": name} for state in states], result, position

    def _folds(self) -> Contents:
        for states, result, dataset in self._by_dataset("cell", "metric", "failures"):
            yield states, datasets.fold_scores(result, dataset)

    def _predictions(self, controls: tuple[str, ...]) -> Contents:
        for states, result, dataset in self._by_dataset(*controls):
            for model, blocks in datasets.predictions(result, dataset):
                yield [state | {"model": model} for state in states], blocks


def _with_mark(block: Block, mark: str) -> Block:
    if isinstance(block, Chart):
        return replace(block, caption=f"{block.caption} {mark}")
    if isinstance(block, SortableTable):
        return replace(block, text=replace(block.text, note=f"{block.text.note} {mark}".strip()))
    return block
