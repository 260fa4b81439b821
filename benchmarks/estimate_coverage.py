"""The corrected estimate and the calibrated test, on cohorts whose true scores are known.

    python benchmarks/estimate_coverage.py CACHE_FOLDER --tables FOLDER    real tables: see known_truth.py; needs Numba
    python benchmarks/estimate_coverage.py CACHE_FOLDER                    hard cases: see known_truth_hard.py

It prints each setting, and then the summary that docs/methods.md gives. `--set refit_gain=0.5` varies a constant.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import known_truth_hard
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from widebench.analysis.calibrated import calibrated_by_fold, calibrated_pooled
from widebench.analysis.cohort.correction import estimate
from widebench.analysis.cohort.racing import checkpoints, decide
from widebench.analysis.constants import Constants
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

FOLDS, BATCH, ALPHA, MOST_BIAS, LEAST_COVERAGE = 5, 50, 0.05, 0.02, 0.9
FIRST_SEED = 11  # the constants were set on seeds 1 and 2
METRICS_OF = {"classification": ("auroc", "macro_f1"), "regression": ("rmse",)}
# In both kinds of cohort, these places hold a learner and its two equal twins, which see less than it does.
FAMILIES = ((0, 3, 4), (5, 6, 7))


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


def tested(repeats, metric, constants):
    """Return how often the calibrated test parts equal twins, and finds that a learner beats its poorer twin."""
    members = [member for family in FAMILIES for member in family]
    repeats = [[replace(fold, fits=[fold.fits[one] for one in members]) for fold in folds] for folds in repeats]
    tests = {
        "pooled": calibrated_pooled(repeats, metric, constants=constants)[1],
        "by_fold": calibrated_by_fold([fold for folds in repeats for fold in folds], metric, constants),
    }
    found = {}
    for name, test in tests.items():
        for family, (whole, one, other) in enumerate(np.arange(len(members)).reshape(-1, 3)):
            found[f"{name}_crown_{family}"] = test.beats(one, other, ALPHA) or test.beats(other, one, ALPHA)
            found[f"{name}_power_{family}"] = test.beats(whole, one, ALPHA)
    return found


def raced(repeats, metric, constants, preferences):
    """Return the estimate after racing as `auto` does it, and the share of the fits that were done."""
    folds = [fold for of_repeat in repeats for fold in of_repeat]
    left = np.arange(len(folds[0].fits))
    fitted = np.ones((len(left), len(folds)), bool)

    def so_far(end, members):
        kept = [replace(fold, fits=[fold.fits[one] for one in members(at)]) for at, fold in enumerate(folds[:end])]
        return [kept[start : start + FOLDS] for start in range(0, end, FOLDS)]

    for end in checkpoints([len(np.unique(fold.groups)) for fold in repeats[0]], len(repeats)):
        behind = decide(so_far(end, lambda _, left=left: left), metric, constants).behind
        fitted[left[behind], end:] = False
        left = left[~behind]
    whole = so_far(len(folds), lambda at: np.flatnonzero(fitted[:, at]))
    return estimate(whole, metric, fitted, constants, preferences), fitted.mean()


def trials(setting, batch, constants, preferred=None):
    """Yield a row for each cohort of a batch and each metric. Errors are positive where they flatter."""
    for draw in range(len(batch["y"])):
        repeats = repeats_of(setting, batch, draw)
        preferences = np.arange(len(repeats[0][0].fits)) == preferred
        for name in METRICS_OF[setting.task]:
            metric, truths = METRICS[name], batch[name][draw]
            sign = 1 if metric.higher_is_better else -1
            plain = estimate(repeats, metric, constants=constants, preferences=preferences)
            after_racing, fits = raced(repeats, metric, constants, preferences)
            true = truths[plain.chosen]
            row = {"metric": name, **vars(setting), "signal": setting.signal, "true": true}
            row |= {"apparent": sign * (plain.apparent - true), "width": plain.high - plain.low}
            for prefix, found in {"": plain, "raced_": after_racing}.items():
                row[f"{prefix}bias"] = sign * (found.corrected - truths[found.chosen])
                row[f"{prefix}covers"] = found.low <= truths[found.chosen] <= found.high
                row[f"{prefix}better"] = found.better_than_chance
            row |= {"raced_fits": fits, "raced_same": after_racing.chosen == plain.chosen}
            yield row | tested(repeats, metric, constants)


def by_setting(table, keys):
    """Return each setting's means, and the standard error of its bias. For RMSE, biases are shares of the truth."""
    settings = table.groupby(["metric", *keys], sort=False)
    means = settings.mean(numeric_only=True).assign(error=settings["bias"].sem()).reset_index()
    biases = ["apparent", "bias", "raced_bias", "error"]
    means[biases] = means[biases].div(means["true"].where(means["metric"] == "rmse", 1), axis=0)
    return means.sort_values("metric", kind="stable")


def summary(means):
    """Return a Markdown table, with a column a metric."""

    def column(rows):
        noise, real = rows[rows["signal"] == 0], rows[rows["signal"] == 1]
        shown = "{:+.1%}" if rows["metric"].iat[0] == "rmse" else "{:+.3f}"

        def bias(name):
            return f"{shown.format(rows[name].min())} to {shown.format(rows[name].max())}"

        def shares(values):
            values = np.asarray(values)
            return f"{values.mean():.1%} ({values.min():.1%} to {values.max():.1%})"

        return {
            "Bias of the apparent score": bias("apparent"),
            "Bias of the corrected score": bias("bias"),
            "Settings with a bias over 0.02, or 2%": f"{(rows['bias'].abs() > MOST_BIAS).sum()} of {len(rows)}",
            "Median standard error of a bias": shown.format(rows["error"].median()).lstrip("+"),
            "Coverage": shares(rows["covers"]),
            "Settings with coverage under 90%": f"{(rows['covers'] < LEAST_COVERAGE).sum()} of {len(rows)}",
            "Mean width, by size of cohort": ", ".join(f"{x:.2f}" for x in rows.groupby("samples")["width"].mean()),
            "Noise called better than chance": shares(noise["better"]),
            "Real signal called better than chance": shares(real["better"]),
            "Under racing: bias": bias("raced_bias"),
            "Under racing: coverage": shares(rows["raced_covers"]),
            "Under racing: fits done": shares(rows["raced_fits"]),
            "Under racing: the same choice": shares(rows["raced_same"]),
            "False crowns, pooled scores": shares(rows.filter(like="pooled_crown")),
            "False crowns, means over folds": shares(rows.filter(like="by_fold_crown")),
            "Real gaps found, pooled scores": shares(real.filter(like="pooled_power")),
        }

    table = pd.DataFrame({METRICS[metric].label: column(rows) for metric, rows in means.groupby("metric")})
    lines = [["", *table.columns], ["---"] * (len(table.columns) + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cache", type=Path)
    parser.add_argument("--tables")
    parser.add_argument("--batches", type=int, default=3, help=f"of {BATCH} cohorts a setting")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--only", default="", help="text that a setting's description must hold")
    parser.add_argument("--prefer", type=int, help="the position of a learner that is preferred, as the blend is")
    parser.add_argument("--set", action="append", default=[], metavar="CONSTANT=VALUE")
    given = parser.parse_args()
    given.cache.mkdir(exist_ok=True)
    constants = Constants(**{name: float(value) for name, value in (pair.split("=") for pair in given.set)})
    settings, cohorts = known_truth_hard.SETTINGS, known_truth_hard.cohorts
    if given.tables:
        import known_truth

        settings, cohorts = known_truth.SETTINGS, partial(known_truth.cohorts, given.tables)
    with threadpool_limits(1):
        rows = [
            row
            for setting in settings
            if given.only in repr(setting)
            for seed in range(given.first_seed, given.first_seed + given.batches)
            for row in trials(setting, cohorts(setting, seed, BATCH, given.cache), constants, given.prefer)
        ]
    means = by_setting(pd.DataFrame(rows), list(vars(settings[0]))[1:])
    print(means.round(3).to_string(index=False), summary(means), sep="\n\n")


if __name__ == "__main__":
    main()
