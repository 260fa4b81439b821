"""How new samples differ from a model's training data, and which of them can therefore get no prediction."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.covariates import Covariate
from widebench.data.reading.tables.table import row_blocks
from widebench.errors import UserError, counted, listed
from widebench.frozen.summary import FAR, CovariateSummary, Summary, describe_rows, is_far

FEWEST_FOR_A_BATCH = 5  # samples, for their median to say more than each does alone
# Factors beyond the middle 90% of the training samples. One sample's grows with how much those differ.
_BATCH_MARGIN, _LEAST_MARGIN, _MOST_MARGIN = 1.5, 2, 10
_FEWEST_FEATURES_TO_BE_TOO_SMALL = 10  # a few values may all be near zero by chance
_GROSS = 10  # times the largest training value
_SHARE_MARGIN = 0.05  # of a sample's values
_MOST_FAR = 0.5  # of a sample's values
_MANY_NEGATIVE, _FEWEST_VALUES_TO_SEE_A_SIGN = 0.1, 100
_OTHER_UNIT = 2  # the least factor between two units of a covariate: a kilogram is 2.2 pounds
_AS_IN_TRAINING = "Prepare them as the training table was."


class Doubt(NamedTuple):
    """Something to say of new samples, and which predictions it spoils: none, all, or those that a mask marks."""

    message: str
    spoils: bool | NDArray[np.bool_] = False
    unlike: bool | NDArray[np.bool_] = False  # other samples that it shows to be unlike the training data
    note: str = "its values are on another scale"  # for the row of each of those, and of each that it spoils


def notes_of(doubts: Iterable[Doubt], samples: int) -> NDArray[np.object_]:
    """Return for each sample the first reason why it is unlike the training data, or nothing."""
    notes = np.full(samples, "", object)
    for doubt in doubts:
        notes[(notes == "") & (doubt.spoils | doubt.unlike)] = f"Unlike the training data: {doubt.note}."
    return notes


def act_on(doubts: Iterable[Doubt], samples: int, insist: bool) -> tuple[NDArray[np.bool_], list[str]]:
    """Return which samples keep their predictions, and what to say. Raise `UserError` if none does."""
    sound, warnings, reasons = np.ones(samples, bool), [], []
    for message, spoils, *_ in doubts:
        if not np.any(spoils):
            warnings.append(message)
        elif insist:
            warnings.append(f"{message} As --insist was given they have predictions, which may mean little.")
        else:
            sound &= np.logical_not(spoils)
            reasons.append(message)
            warnings.append(f"{message} They get no prediction, unless you pass --insist.")
    if not sound.any():
        raise UserError(f"{' '.join(reasons)} If the values are right as they are, pass --insist.")
    return sound, warnings


class Comparison:
    """Takes new samples some at a time, and then says how they differ from the training data of one block."""

    def __init__(self, summary: Summary, measured: NDArray[np.bool_], ignores_totals: bool = False) -> None:
        """`measured` marks the summary's columns that the new samples have.

        A model `ignores_totals` if it divides each sample's counts by their sum, so that their size does not matter.
        """
        self._summary, self._measured = summary, measured
        self._ignores_totals = ignores_totals and not summary.negative.any()
        self._spread_range = summary.spread_range
        if self._ignores_totals:  # as every sample is then brought to the middle size
            self._spread_range = (
                np.sort(summary.spread_range / summary.size_range.clip(1e-9)) * summary.size_range.mean()
            )
        self._parts: list[pd.DataFrame] = []
        self._width = int(measured.sum())
        self._far_by_column = np.zeros(self._width, np.intp)

    def add(self, X: NDArray) -> None:
        """Take some rows of the summary's columns."""
        if not self._width:
            return
        summary, measured = self._summary, self._measured
        mean, sd, size = summary.mean[measured], summary.sd[measured], summary.size[measured]
        for part in row_blocks(X):
            values = X[part][:, measured]
            present = ~np.isnan(values)
            if self._ignores_totals:
                totals = np.nansum(np.abs(values), 1)
                values = (
                    values * (present @ size * summary.size_range.mean() / np.where(totals > 0, totals, 1))[:, None]
                )
            facts, far = describe_rows(values, mean, sd, size, FAR)
            usual_negative = present @ summary.negative[measured] / np.maximum(1, present.sum(1))
            self._parts.append(facts.assign(usual_negative=usual_negative, present=present.sum(1)))
            self._far_by_column += far.sum(0)

    def doubts(self, where: str, ids: Sequence[str], features: Sequence[str]) -> Iterator[Doubt]:
        """Yield what differs. `ids` name the rows that were added, and `features` the summary's columns."""
        if not self._parts:
            return
        samples = pd.concat(self._parts, ignore_index=True)
        yield from self._about_gaps(samples["gaps"], where, ids)

        differences = pd.Series([self._other_scale(sample, 1) for sample in samples.itertuples()], dtype=object)
        alone = differences.notna().to_numpy()
        others = samples[~alone].dropna()
        # Where most are on another scale, the few that are left must be well within it.
        are_judged_together = len(others) >= FEWEST_FOR_A_BATCH or 0 < len(others) < alone.sum()
        together = self._other_scale(_typical(others), max(2, len(others))) if are_judged_together else None
        if together or alone.all():
            difference = together or differences[0]
            text = f"The values of {where} seem to be on another scale than the training data: {difference}."
            yield Doubt(f"{text} {_AS_IN_TRAINING}", spoils=True)
            return
        if alone.any():
            text = f"On another scale than the training data: {_which(alone, ids)} of {where}."
            yield Doubt(f"{text} In the first, {differences.dropna().iat[0]}.", spoils=alone)
        yield from self._about_far_values(samples, ~alone, ids, features)

    def _about_gaps(self, gaps: pd.Series, where: str, ids: Sequence[str]) -> Iterator[Doubt]:
        summary = self._summary
        if (empty := gaps == 1).any():
            yield Doubt(
                f"In {where}, {_which(empty, ids)} {'has' if empty.sum() == 1 else 'have'} no value for any of the "
                "model's features. It fills them in as in training, so those predictions rest on whatever else it uses."
            )
        if (gappy := ~empty & (gaps > summary.gap_share + _SHARE_MARGIN)).any():
            advice = "If an empty field means that none was found, put 0 there. " if summary.is_counts else ""
            yield Doubt(
                f"Values are missing in {_which(gappy, ids)} of {where}: up to {gaps[gappy].max():.0%} of a sample's "
                f"features, against {summary.gap_share:.0%} in training. {advice}Those predictions rest on fewer "
                "measurements."
            )

    def _about_far_values(
        self, samples: pd.DataFrame, among: NDArray, ids: Sequence[str], features: Sequence[str]
    ) -> Iterator[Doubt]:
        summary = self._summary
        if (gross := among & (samples["largest"] > _GROSS * summary.largest).to_numpy()).any():
            yield Doubt(
                f"Far outside the training data: {_which(gross, ids)}, with a value as large as "
                f"{samples['largest'][gross].max():.3g} where training had none beyond {summary.largest:g}. "
                "Check for a slip, or name a code that stands for a missing value with --missing.",
                spoils=gross,
                note="a value is far larger than any there",
            )
        if (far := among & ~gross & (samples["far"] > 2 * summary.far_share + _SHARE_MARGIN)).any():
            names = np.array(features)[self._measured][np.argsort(-self._far_by_column, kind="stable")]
            yield Doubt(
                f"Far outside the training data: {_which(far, ids)}. Up to {samples['far'][far].max():.0%} of a "
                f"sample's values are over {FAR} standard deviations from the training mean, most often those of "
                f"{listed(names[: min(3, np.count_nonzero(self._far_by_column))])}. "
                "Check their units and batch before you rely on those predictions.",
                unlike=far,
                note="many of its values lie far from the usual ones",
            )

    def _other_scale(self, sample: Any, count: int) -> str | None:
        """Return how the scale of a sample differs, if it does. It is the median of `count` samples."""
        summary, whose = self._summary, "a typical sample's" if count > 1 else "a sample's"
        can_be_too_small = count > 1 or sample.present >= _FEWEST_FEATURES_TO_BE_TOO_SMALL
        # One taxon that takes over a sample multiplies its spread, and leaves its size as it is.
        for phrase, found, (low, high), least_margin in (
            ("mean absolute value", sample.mean_size, sample.usual_size * summary.size_range, _LEAST_MARGIN),
            ("standard deviation", sample.spread, sample.usual_spread * self._spread_range, 2 * _LEAST_MARGIN),
        ):
            margin = _BATCH_MARGIN if count > 1 else np.clip(high / low if low else np.inf, least_margin, _MOST_MARGIN)
            facts = f"{whose} {phrase} is {found:.3g}, against {low:.3g} to {high:.3g} in training"
            if found > high * margin > 0:
                return f"{facts}. They may be unlogged or in other units"
            if found < low / margin and can_be_too_small:
                return f"{facts}. They may be logged, standardised or in other units"
        if count * sample.present < _FEWEST_VALUES_TO_SEE_A_SIGN:
            return None
        is_excused = count == 1 and summary.may_lack_negatives
        if sample.usual_negative >= _MANY_NEGATIVE and sample.negative == 0 and not is_excused:
            facts = f"no value is negative, against {sample.usual_negative:.0%} in training"
            return f"{facts}. They may be unlogged or floored"
        if sample.negative >= _MANY_NEGATIVE and sample.usual_negative == 0:
            return f"{sample.negative:.0%} are negative, against none in training. They may be logged or centred"
        if sample.far > max(_MOST_FAR, 2 * summary.far_share):
            return (
                f"{sample.far:.0%} of {whose} values are over {FAR} standard deviations from their training means. "
                "They may be normalised in another way"
            )
        return None


def covariate_doubts(
    summary: CovariateSummary, covariates: Sequence[Covariate], matrix: NDArray, ids: Sequence[str]
) -> Iterator[Doubt]:
    """Yield a doubt for each numeric covariate in which new samples lie far from the training data."""
    far = is_far(matrix, summary.mean, summary.sd, np.maximum(FAR, summary.farthest + 1))
    starts = np.cumsum([0, *(len(covariate.columns) for covariate in covariates)])
    for covariate, column in zip(covariates, starts, strict=False):
        if covariate.levels is not None or not far[:, column].any():
            continue
        values, mean, sd = matrix[:, column], summary.mean[column], summary.sd[column]
        against = f"against a mean of {mean:.3g} and a standard deviation of {sd:.2g} in training. Check its unit."
        typical, note = np.nanmedian(values), f"its {covariate.name} lies far from the usual"
        most_are_far = 2 * far[:, column].sum() > np.isfinite(values).sum()
        if most_are_far and not abs(mean) / _OTHER_UNIT < abs(typical) < abs(mean) * _OTHER_UNIT:
            text = f"The covariate {covariate.name!r} seems to be on another scale: it is about {typical:.3g}"
            yield Doubt(f"{text}, {against}", spoils=True, note=note)
            continue
        gross = np.abs(values) > _GROSS * (abs(mean) + summary.farthest[column] * sd)
        for chosen, spoils in ((gross, gross), (far[:, column] & ~gross, False)):
            if chosen.any():
                text = f"The covariate {covariate.name!r} is far outside the training data in {_which(chosen, ids)}"
                yield Doubt(f"{text}: {values[chosen][0]:g}, {against}", spoils, chosen, note)


def _typical(samples: pd.DataFrame) -> pd.Series:
    """Return the facts of the median sample. Its share of negative values is that of all, as it may have few values."""
    typical = samples.median()
    typical["negative"] = samples["negative"].mean()
    return typical


def _which(chosen: NDArray | pd.Series, ids: Sequence[str]) -> str:
    names = listed((repr(ids[row]) for row in np.flatnonzero(chosen).tolist()), most=3)
    return f"{chosen.sum():,} of {counted(len(ids), 'sample')} ({names})"
