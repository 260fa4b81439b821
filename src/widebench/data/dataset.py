"""A dataset: a float32 matrix, a target, and optional groups, covariates and blocks."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.arguments import column_given, covariates_given, divide, features_given, target_given
from widebench.data.covariates import Covariate, each_covariate, read_covariates, summarise
from widebench.data.detection import lacks_block, settled
from widebench.data.facts import ClassSize, CovariateTable, DatasetFacts, Preparation, Provenance
from widebench.data.findings import ALL, MOST_PICTURED, Finding, Identifying, anonymous, revealed
from widebench.data.kinds import kind_of
from widebench.data.options import Origin, ReadOptions, as_list, checked_kinds
from widebench.data.reading.columns import Features
from widebench.data.reading.rows import rows_with
from widebench.data.reading.tables.table import row_blocks
from widebench.data.reading.targets import as_text
from widebench.data.schema import Block, Schema
from widebench.errors import UserError, counted, listed, require_known
from widebench.tasks import TASKS, TaskName

_CONTENT = ("X", "y", "groups", "cohorts", "rows", "task", "covariates", "covariate_matrix", "blocks")
_COMPUTED_ONCE = ("classes", "truth", "group_codes", "cohort_codes", "digest")


class Dataset:
    """Samples in rows, with one target each. Its content cannot be changed.

    Rows without a target are dropped. A data frame's id and text columns are set aside. `notes` says
    what was done, and `rows` holds each remaining sample's position in the input.

    Parameters
    ----------
    X : array or data frame of shape (samples, features)
        NaN marks a missing value.
    y : array of shape (samples,)
        The target. For survival it is the follow-up time, or a structured array of the event and the time.
    groups : array of shape (samples,), optional
        Rows that share a group, such as a patient, never fall on both sides of a split.
    name : str
    task : {"classification", "regression", "survival"}, optional
        Inferred from `y` if not given.
    modality : str, optional
        The kind of measurement, such as "gene expression".
    batch : array of shape (samples,), optional
        Such as the plate or the study. It is checked against the target, and no model or split uses it.
    positive : label, optional
        The class that curves and sensitivity refer to.
    cohorts : array of shape (samples,), optional
        Such as the study or the site. Each is held out once, in the place of random folds.
    event : array of shape (samples,), optional
        For survival: whether the event was seen at that time, as 0/1, true/false or dead/alive.
    event_value : value or list of values, optional
        The values of `event` that mean the event, where that is unclear, as in R's 1/2.
    covariates : data frame, or names of columns of `X`, optional
        Clinical columns, of numbers or text, that every model gets as they are. They are no features.
    blocks : dict, optional
        The name of each part of the features, with a pattern such as "mrna:*" or a list of the features' names.
    accept : list of str, optional
        Kinds of finding that are no fault here, so that a run neither acts on them nor asks.
    """

    alleles: Mapping[str, str] = {}  # as a `Table` has them

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        name: str = "dataset",
        *,
        task: TaskName | None = None,
        modality: str | None = None,
        batch: Any = None,
        positive: Any = None,
        cohorts: Any = None,
        event: Any = None,
        event_value: Any = None,
        covariates: Any = None,
        blocks: Any = None,
        accept: Any = (),
    ) -> None:
        if task is not None:
            require_known("task", task, TASKS)
        self.name = str(name)
        self.modality = modality
        self.options = ReadOptions.model_construct(accept=checked_kinds(as_list(accept)) or None)  # it was read with
        self.loaded_as: Origin | None = None
        self.prepared = Preparation()
        self.findings: list[Finding] = []  # made while it was read or fetched
        self.is_put_right = self.is_checked = False  # see data/checks/actions.py
        clinical = covariates_given(covariates, X, self.name)
        features = features_given(X, [name for name, _ in clinical], self.name)
        if blocks:
            divide(features, blocks, self.name)
        self.blocks = features.blocks  # the positions of each one's features
        self.findings += features.findings
        self.feature_names = features.names
        self.alleles = {}
        self.kept = features.kept  # the features that --keep names
        self.guarded_notes = list(features.notes)  # their ids show only through `revealed`
        given = len(features.matrix)

        has_target, self.y, self.task, statement = target_given(y, event, event_value, task, X, given, self.name)
        self.rows = features.rows[has_target]
        self.guarded_notes.insert(0, statement)
        if dropped := given - len(self.rows):
            self.guarded_notes.append(f"Dropped {counted(dropped, 'row')} without a target.")

        self.X = features.matrix if isinstance(X, Features) and not dropped else features.matrix[has_target]
        self._settle_values()

        def texts(values: Any, argument: str) -> NDArray:
            return as_text(column_given(values, argument, X, given))[has_target]

        self.groups = None if groups is None else self._filled(texts(groups, "groups"), "group")
        self.cohorts = None if cohorts is None else self._filled(texts(cohorts, "cohorts"), "cohort")
        columns = [(name, column_given(values, "covariates", X, given)[has_target]) for name, values in clinical]
        self.covariates, self.covariate_matrix = self._read_covariates(columns)
        # Only the checks read these four.
        self.batch = None if batch is None else texts(batch, "batch")
        self.sample_ids = None if features.ids is None else as_text(pd.Series(features.ids, dtype=object))[self.rows]
        self.aside = {name: as_text(column)[self.rows] for name, column in features.aside.items()}
        self.removed: dict[str, NDArray] = {}  # the values of some features that were set aside
        self._lock_arrays()
        self._refuse_empty_blocks()
        self.positive = None if positive is None else self._class_named(positive)

    @classmethod
    def restored(cls, attributes: dict[str, Any]) -> Self:
        """Return a dataset with the attributes of one that was made before, without reading its values again."""
        dataset = cls.__new__(cls)
        vars(dataset).update(attributes)
        dataset._lock_arrays()
        return dataset

    def __setattr__(self, name: str, value: Any) -> None:
        # The digest, the classes and the group codes are computed once, and must stay true.
        if name in _CONTENT and name in vars(self):
            raise AttributeError(f"A Dataset's {name} cannot be changed. Make a new one with wb.Dataset(X, y, groups).")
        vars(self).pop("facts", None)
        super().__setattr__(name, value)

    def with_positive(self, label: Any) -> Self:
        """Return a copy whose curves and sensitivity refer to this class, or itself if `label` is None."""
        return self if label is None else self.changed(positive=self._class_named(label))

    @cached_property
    def classes(self) -> NDArray:
        """The sorted labels; empty unless the task is classification."""
        return TASKS[self.task].classes(self.y)

    @cached_property
    def truth(self) -> NDArray:
        """The target, with each label coded as its position in `classes`."""
        return TASKS[self.task].encode(self.y)

    @cached_property
    def group_codes(self) -> NDArray | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def cohort_codes(self) -> NDArray | None:
        return None if self.cohorts is None else np.unique(self.cohorts, return_inverse=True)[1]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of everything that a fit can depend on. Names are not part of it."""
        groups = None if self.group_codes is None else self.group_codes.tolist()
        digest = hashlib.sha256(json.dumps([self.task, self.X.shape, self.y.tolist(), groups]).encode())
        if self.cohort_codes is not None:
            digest.update(json.dumps({"cohorts": self.cohort_codes.tolist()}).encode())
        if self.covariate_matrix is not None:
            digest.update(json.dumps({"covariates": [len(one.columns) for one in self.covariates]}).encode())
            digest.update(np.ascontiguousarray(self.covariate_matrix, "<f4").data)
        if self.blocks:
            digest.update(json.dumps({"blocks": [positions.tolist() for positions in self.blocks.values()]}).encode())
        digest.update(np.ascontiguousarray(self.X, "<f4").data)
        return digest.hexdigest()

    @cached_property
    def facts(self) -> DatasetFacts:
        """What a run records of it, but for its splits and findings."""
        task, (samples, features) = TASKS[self.task], self.X.shape
        kinds = {name: kind_of(self.X[:, positions]) for name, positions in self.blocks.items()}
        return replace(
            DatasetFacts.after(self.prepared, digest=self.digest, task=self.task, samples=samples, features=features),
            modality=self.modality,
            groups=None if self.groups is None else len(np.unique(self.groups)),
            events=task.events(self.y),
            classes=tuple(ClassSize(label, size) for label, size in task.class_sizes(self.y).items()),
            positive=self.positive,
            covariates=tuple(covariate.name for covariate in self.covariates),
            covariate_summary=self._covariate_summary(),
            blocks={name: len(positions) for name, positions in self.blocks.items()},
            lacking_block={name: int(lacks_block(self.X, at).sum()) for name, at in self.blocks.items()},
            kind=kind_of(self.X) if len(kinds) < 2 else None,
            block_kinds=kinds,
        )

    @property
    def study_entry(self) -> dict[str, Any] | None:
        """The table of a study file that would load it again, or None if it was made from values in memory."""
        if (origin := self.loaded_as) is None:
            return None
        named = {"name": None if self.name == origin.default_name else self.name, "modality": origin.modality}
        return {"data": origin.data} | {key: value for key, value in named.items() if value} | origin.given.given()

    @property
    def words_for_values(self) -> dict[str, list[str]]:
        """The options with which new samples have their words and codes read as its own were."""
        options, prepared = self.options, self.prepared
        words = {
            "missing": [*(options.missing or ()), *prepared.missing_codes],
            "below_limit": [*(options.below_limit or ()), *prepared.below_limit],
            "above_limit": [*(options.above_limit or ()), *prepared.above_limit],
        }
        return {name: list(dict.fromkeys(entries)) for name, entries in words.items()}

    @property
    def of_molecules(self) -> bool:
        """Whether its rows are the fingerprints of distinct structures."""
        return bool(self.options.smiles or self.prepared.provenance.rdkit)

    @property
    def has_classes(self) -> bool:
        """Whether its targets are labels."""
        return TASKS[self.task].has_classes

    @property
    def is_censored(self) -> bool:
        """Whether its targets are times to an event."""
        return TASKS[self.task].is_censored

    @property
    def covariate_columns(self) -> list[str]:
        """The names of the columns of `covariate_matrix`, such as "age" and "stage=II"."""
        return [column for covariate in self.covariates for column in covariate.columns]

    @property
    def covariate_frame(self) -> pd.DataFrame:
        """The covariates as numbers and text, with a row for each sample."""
        parts = each_covariate(self.covariates, self.covariate_matrix)
        return pd.DataFrame({one.name: one.values(columns) for one, columns in parts}, index=range(len(self.X)))

    @property
    def schema(self) -> Schema:
        """Its columns, and how new samples are brought to them."""
        transforms = self.prepared.block_transforms
        return Schema(
            name=self.name,
            features=tuple(self.feature_names),
            transform=self.prepared.transform,
            of_molecules=self.of_molecules,
            alleles=dict(self.alleles),
            covariates=self.covariates,
            blocks=tuple(
                Block(name=name, positions=positions.tolist(), transform=transforms.get(name))
                for name, positions in self.blocks.items()
            ),
        )

    @property
    def least_nonzero_share(self) -> float:
        """The share of a fit's training rows in which a column must be non-zero, for the fit to use it."""
        return self.prepared.least_nonzero_share

    @property
    def notes(self) -> list[str]:
        """What was done in reading it. These may name samples."""
        return [revealed(note) for note in self.guarded_notes]

    @property
    def anonymous_notes(self) -> list[str]:
        """The notes without any sample's id, as a run keeps them."""
        return [anonymous(note) for note in self.guarded_notes]

    def accepts(self, kind: str) -> bool:
        """Return whether the user, or a registry entry, has said that a finding of this kind is no fault."""
        return not {kind, ALL}.isdisjoint(self.options.accept or ())

    def changed(self, **attributes: Any) -> Self:
        """Return a copy with other values of some attributes. It shares the arrays that stay."""
        assert attributes.keys() <= vars(self).keys(), attributes.keys()
        stale = {"facts", *(_COMPUTED_ONCE if attributes.keys() & set(_CONTENT) else ())}
        return self.restored({name: value for name, value in vars(self).items() if name not in stale} | attributes)

    def with_provenance(self, provenance: Provenance) -> Self:
        """Return a copy that is known to come from there."""
        return self.changed(prepared=replace(self.prepared, provenance=provenance))

    def take(self, keep: NDArray[np.bool_], note: str) -> Self:
        """Return a copy with only some rows."""
        return self.changed(
            **{name: array[keep] for name, array in self._arrays().items()},
            batch=None if self.batch is None else self.batch[keep],
            sample_ids=None if self.sample_ids is None else self.sample_ids[keep],
            aside={name: column[keep] for name, column in self.aside.items()},
            removed={name: column[keep] for name, column in self.removed.items()},
            guarded_notes=[*self.guarded_notes, note],
        )

    def without(self, columns: NDArray[np.bool_]) -> Self:
        """Return a copy without some features, or raise `UserError` if they are all that it or a block has."""
        places = np.cumsum(~columns) - 1
        blocks = {name: places[positions[~columns[positions]]] for name, positions in self.blocks.items()}
        if columns.all() or not all(map(len, blocks.values())):
            names = listed(map(repr, compress(self.feature_names, columns)), most=5)
            raise UserError(
                f"Without {names}, which would give the outcome away, {self.name} or one of its blocks has no feature. "
                "If they are real measurements, name them with --keep."
            )
        left = list(compress(self.feature_names, ~columns))
        removed = {self.feature_names[at]: self.X[:, at].copy() for at in np.flatnonzero(columns)[:MOST_PICTURED]}
        X = self.X.compress(~columns, axis=1)
        return self.changed(X=X, feature_names=left, blocks=blocks, removed=self.removed | removed)

    def sample_names(self, rows: Sequence[int] | NDArray) -> Identifying:
        """Return a phrase that names these rows by their ids, or else by their places in the input."""
        places = [f"sample {self.rows[row] + 1}" for row in rows]
        ids = [""] * len(rows) if self.sample_ids is None else self.sample_ids[list(rows)].tolist()
        names = [repr(id) if id else place for id, place in zip(ids, places, strict=True)]
        return Identifying(listed(names, most=4), listed(places, most=4))

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {self.X.shape[0]:,} x {self.X.shape[1]:,}, {self.task}>"

    def _arrays(self) -> dict[str, NDArray]:
        return {name: value for name in _CONTENT if isinstance(value := getattr(self, name), np.ndarray)}

    def _lock_arrays(self) -> None:
        for array in (*self._arrays().values(), *self.blocks.values()):
            array.flags.writeable = False

    def _read_covariates(self, columns: list[tuple[str, pd.Series]]) -> tuple[tuple[Covariate, ...], NDArray | None]:
        if not columns:
            return (), None
        covariates, matrix, notes, findings = read_covariates(columns, self.rows, self.name)
        self.guarded_notes += notes
        self.findings += findings
        return covariates, matrix

    def _refuse_empty_blocks(self) -> None:
        for name, positions in self.blocks.items():
            if lacks_block(self.X, positions).all():
                raise UserError(
                    f"The block {name!r} of {self.name} is empty: no sample that is used has a value in it. "
                    "Leave it out of --blocks, and its features out with --ignore."
                )

    def _covariate_summary(self) -> CovariateTable | None:
        if self.covariate_matrix is None:
            return None
        parts = [(str(label), self.y == label) for label in self.classes.tolist()]
        if self.is_censored:
            parts = [("Event", self.y["event"]), ("Censored", ~self.y["event"])]
        return summarise(self.covariates, self.covariate_matrix, parts)

    def _class_named(self, label: Any) -> Any:
        if not self.has_classes:
            raise UserError(f"{self.name} is a {self.task}, so it has no positive class {label!r}. Leave that out.")
        named = self.classes[rows_with(pd.Series(self.classes), [str(label)], f"The target of {self.name}")]
        if len(named) != 1:
            raise UserError(f"The positive class of {self.name} cannot be {label!r}. Name one class.")
        return named.item()

    def _settle_values(self) -> None:
        """Give NaN and zero one bit pattern each, so that equal tables have equal digests."""
        for part in row_blocks(self.X):
            block = self.X[part]
            if np.isfinite(block).all():
                block += 0  # which turns -0 into 0
            else:
                self._refuse_infinite_values(block)
                block[:] = settled(block)

    def _refuse_infinite_values(self, block: NDArray) -> None:
        if np.isinf(block).any():
            infinite = np.isinf(self.X)
            row, column = np.unravel_index(infinite.argmax(), infinite.shape)
            raise UserError(
                f"{self.name} has {counted(int(infinite.sum()), 'infinite value')} (or beyond 3.4e38), first in "
                f"column {self.feature_names[column]!r} of sample {self.rows[row] + 1}. The logarithm of zero "
                "is the usual cause. Put a number or nothing in those fields."
            )

    def _filled(self, values: NDArray, role: str) -> NDArray:
        """Return the rows' groups or cohorts, or raise `UserError` if a row has none."""
        if (missing := values == "").any():
            raise UserError(
                f"{self.name} has {counted(int(missing.sum()), 'row')} without a {role}, first sample "
                f"{self.rows[missing.argmax()] + 1}. Give each row a {role}, which may be one of its own, or "
                "leave such rows out with --classes or --where."
            )
        return values
