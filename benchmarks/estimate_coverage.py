"""The corrected estimate and the calibrated test, on cohorts whose true scores are known (see known_truth.py).

    python benchmarks/estimate_coverage.py FOLDER_OF_TABLES CACHE_FOLDER [BATCHES OF 50 COHORTS A SETTING]

It prints each setting, and then the summary that docs/methods.md gives. It needs Numba.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from known_truth import FOLDS, LEARNERS, SETTINGS, cohorts
from threadpoolctl import threadpool_limits

from widebench.analysis.calibrated import calibrated
from widebench.analysis.estimates.correction import estimate
from widebench.analysis.estimates.racing import checkpoints, decide
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

BATCH, RESAMPLES, ALPHA = 50, 300, 0.05
FIRST_SEED = 11  # the method's constants were set on seed 1
METRICS_OF = {"classification": ("auroc", "macro_f1"), "regression": ("rmse",)}


def held_out(y, groups, partition, outputs, classes):
    """Return one repeat's folds. Outputs are values, the probabilities of a case, or those of each class."""
    if classes and outputs.ndim == 2:
        outputs = np.stack([1 - outputs, outputs], axis=2)
    folds = []
    for fold in range(FOLDS):
        rows = np.flatnonzero(partition == fold)
        of_fold = outputs[:, rows].astype(float)
        if classes:
            fits, count = list(map(Predictions, of_fold.argmax(2), of_fold)), outputs.shape[2]
            folds.append(HeldOut(y[rows].astype(int), count, fits, groups[rows], positive=1 if count == 2 else None))
        else:
            folds.append(HeldOut(y[rows], 0, list(map(Predictions, of_fold)), groups[rows]))
    return folds


def repeats_of(setting, batch, draw):
    """Return one cohort of a batch, as repeats of folds."""
    y, groups, partitions, held = (batch[key][draw] for key in ("y", "groups", "partitions", "held"))
    return [
        held_out(y, groups, partition, held[:, repeat], setting.task == "classification")
        for repeat, partition in enumerate(partitions)
    ]


def weighted_scores(metric, weights, y, partitions, held):
    """Return scores shaped (learners, resamples), for weights shaped (resamples, rows)."""
    if metric == "rmse":
        return np.sqrt((held - y) ** 2 @ weights.T / weights.sum(1)).mean(1)
    cases = y == 1
    if metric == "macro_f1":
        called = held > 0.5
        found, cleared, wrong = (rows @ weights.T for rows in (called & cases, ~called & ~cases, called != cases))
        return (found / (2 * found + wrong) + cleared / (2 * cleared + wrong)).mean(1)
    paired = partitions[:, cases, None] == partitions[:, None, ~cases]
    leads = (np.sign(held[..., cases, None] - held[..., None, ~cases]) * paired).sum(1)
    pairs = paired.sum(0, dtype=np.float32)
    led, met = ((weights[:, cases] @ matrix * weights[:, ~cases]).sum(-1) for matrix in (leads, pairs))
    return (1 + led / met) / 2


def plain_bootstrap(metric, y, groups, partitions, held, rng):
    """Return bootstrap bias correction (Tsamardinos et al. 2018): choose on the groups drawn, score on the others."""
    count = groups.max() + 1
    drawn = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, groups].astype(np.float32)
    with np.errstate(invalid="ignore", divide="ignore"):  # a resample may lack a class
        inside, outside = (weighted_scores(metric, own, y, partitions, held) for own in (drawn, np.float32(drawn == 0)))
    chosen = inside.argmax(0) if METRICS[metric].higher_is_better else inside.argmin(0)
    scores = outside[chosen, np.arange(RESAMPLES)]
    return np.nanmean(scores), *np.nanquantile(scores, [0.025, 0.975])


def tested(metric, folds):
    """Return whether the calibrated test parts equal twins, and whether it finds that whole features beat damaged."""
    errors = np.array([METRICS[metric].score(fold) for fold in folds])
    scored = np.isfinite(errors).all(1)
    errors = (1 - errors if METRICS[metric].higher_is_better else errors)[scored].T
    test = calibrated(errors, [fold for fold, kept in zip(folds, scored, strict=True) if kept], metric)
    found = {}
    for kind in ("ridge", "forest"):
        whole, one, other = (LEARNERS.index(name) for name in (kind, f"{kind} twin 1", f"{kind} twin 2"))
        found[f"{kind}_crown"] = test.beats(one, other, ALPHA) or test.beats(other, one, ALPHA)
        found[f"{kind}_power"] = test.beats(whole, one, ALPHA)
    return found


def raced(repeats, metric):
    """Return the estimate after racing as `auto` does it, and the share of the fits that were done."""
    folds = [fold for own in repeats for fold in own]
    fitted, left = np.ones((len(LEARNERS), len(folds)), bool), np.arange(len(LEARNERS))

    def so_far(end, members):
        kept = [replace(fold, fits=[fold.fits[one] for one in members(at)]) for at, fold in enumerate(folds[:end])]
        return [kept[start : start + FOLDS] for start in range(0, end, FOLDS)]

    for end in checkpoints([len(np.unique(fold.groups)) for fold in repeats[0]], len(repeats)):
        behind = decide(so_far(end, lambda _, left=left: left), metric).behind
        fitted[left[behind], end:] = False
        left = left[~behind]
    return estimate(so_far(len(folds), lambda at: np.flatnonzero(fitted[:, at])), metric, fitted), fitted.mean()


def trials(setting, batch):
    """Return a row for each cohort of a batch and each metric."""
    rng, rows = np.random.default_rng(0), []
    for draw in range(len(batch["y"])):
        y, groups, partitions, held = (batch[key][draw] for key in ("y", "groups", "partitions", "held"))
        repeats = repeats_of(setting, batch, draw)
        for metric in METRICS_OF[setting.task]:
            ours = estimate(repeats, METRICS[metric])
            plain, plain_low, plain_high = plain_bootstrap(metric, y, groups, partitions, held, rng)
            true = batch[metric][draw, ours.chosen]
            row = {"metric": metric, **vars(setting), "true": true, "apparent": ours.apparent}
            row |= {"corrected": ours.corrected, "covers": ours.low <= true <= ours.high, "width": ours.high - ours.low}
            row |= {
                "plain": plain,
                "plain_covers": plain_low <= true <= plain_high,
                "plain_width": plain_high - plain_low,
            }
            row |= {"called_better": ours.better_than_chance}
            after, done = raced(repeats, METRICS[metric])
            own = batch[metric][draw, after.chosen]
            row |= {"raced": true + after.corrected - own, "raced_covers": after.low <= own <= after.high}
            row |= {"raced_better": after.better_than_chance, "raced_fits": done}
            row |= {"raced_same": after.chosen == ours.chosen}
            rows.append(row | tested(metric, [fold for folds in repeats for fold in folds]))
    return pd.DataFrame(rows)


def by_setting(table):
    """Return each setting's means. Biases are positive where they flatter, and for RMSE are shares of the truth."""
    errors = table["corrected"] - table["true"]
    settings = table.drop(columns="task").assign(error=errors, miss=errors.abs())
    settings = settings.groupby(["metric", "table", "grouped", "samples"])
    means = settings.mean()
    is_loss = means.index.get_level_values("metric") == "rmse"
    for column in ("apparent", "corrected", "plain", "raced"):
        excess = means[column] - means["true"]
        means[column] = np.where(is_loss, -excess / means["true"], excess)
    means["bias_error"] = settings["error"].sem() / np.where(is_loss, means["true"], 1)
    means["width_ratio"] = means["width"] / means["plain_width"]
    means["needed_ratio"] = 2 * settings["miss"].quantile(0.95) / means["plain_width"]
    return means.drop(columns=["error", "miss"]).reset_index()


def summary(means):
    """Return the rows of a Markdown table, with a column a metric."""

    def column(own):
        noise, real = own[own["table"] == "noise"], own[own["table"] != "noise"]
        shown = "{:+.1%}" if own["metric"].iat[0] == "rmse" else "{:+.3f}"

        def bias(name):
            return f"{shown.format(own[name].min())} to {shown.format(own[name].max())}"

        def shares(values):
            return f"{values.mean():.1%} ({values.min():.1%} to {values.max():.1%})"

        def widths(name):
            return ", ".join(f"{width:.2f}" for width in own.groupby("samples")[name].mean())

        return {
            "Bias of the apparent score": bias("apparent"),
            "Bias of the plain bootstrap": bias("plain"),
            "Bias of the corrected score": bias("corrected"),
            "Settings with a bias over 0.02, or 2%": f"{(own['corrected'].abs() > 0.02).sum()} of {len(own)}",
            "Largest standard error of a bias": shown.format(own["bias_error"].max()).lstrip("+"),
            "Coverage of the plain bootstrap": shares(own["plain_covers"]),
            "Coverage": shares(own["covers"]),
            "Width of the plain bootstrap at 60, 150, 400": widths("plain_width"),
            "Width at 60, 150, 400": widths("width"),
            "Width over the plain bootstrap's": shares(own["width_ratio"]),
            "The same for a width that held just 95% of the errors": shares(own["needed_ratio"]),
            "Noise called better than chance": shares(noise["called_better"]),
            "Real signal called better than chance": shares(real["called_better"]),
            "Under racing: bias": bias("raced"),
            "Under racing: coverage": shares(own["raced_covers"]),
            "Under racing: noise called better than chance": shares(noise["raced_better"]),
            "Under racing: fits done": shares(own["raced_fits"]),
            "Under racing: the same choice": shares(own["raced_same"]),
            "False crowns, ridge": shares(own["ridge_crown"]),
            "False crowns, forest": shares(own["forest_crown"]),
            "Real gaps found, ridge": shares(real["ridge_power"]),
            "Real gaps found, forest": shares(real["forest_power"]),
        }

    table = pd.DataFrame({METRICS[metric].label: column(own) for metric, own in means.groupby("metric")})
    lines = [["", *table.columns], ["---"] * (len(table.columns) + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(folder, cache, batches=3):
    Path(cache).mkdir(exist_ok=True)
    seeds = range(FIRST_SEED, FIRST_SEED + int(batches))
    with threadpool_limits(1):
        parts = [
            trials(setting, cohorts(folder, setting, seed, BATCH, cache)) for setting in SETTINGS for seed in seeds
        ]
    means = by_setting(pd.concat(parts))
    print(means.round(3).to_string(index=False), summary(means), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
