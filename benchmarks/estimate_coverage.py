"""The corrected estimate and the calibrated test, on cohorts whose true scores are known.

    python benchmarks/estimate_coverage.py CACHE_FOLDER --tables FOLDER    real tables: see known_truth.py; needs Numba
    python benchmarks/estimate_coverage.py CACHE_FOLDER                    hard cases: see known_truth_hard.py

A learner is chosen by the best score, and as `auto` does it: with racing, and with one learner preferred. The last
table is that of docs/methods.md. For RMSE, biases are shares of the truth. `--set refit_gain=0.5` varies a constant.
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

FOLDS, ALPHA = 5, 0.05
SEED = 22  # the constants were set on lower ones
KERNEL_RIDGE = 2  # its position among the learners
WAYS = {"": "Best score", "auto_": "As `auto`", "once_": "As `auto`, one repeat"}  # of choosing, by column prefix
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
    """Return the estimate after racing as `auto` does it."""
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
    return estimate(whole, metric, fitted, constants, preferences)


def trials(setting, batch, constants, preferred):
    """Yield a row for each cohort of a batch and each metric. Errors are positive where they flatter."""
    for draw in range(len(batch["y"])):
        repeats = repeats_of(setting, batch, draw)
        preferences = np.arange(len(repeats[0][0].fits)) == preferred
        for name in METRICS_OF[setting.task]:
            metric, truths = METRICS[name], batch[name][draw]
            sign = 1 if metric.higher_is_better else -1
            plain = estimate(repeats, metric, constants=constants)
            ways = {
                "": plain,
                "auto_": raced(repeats, metric, constants, preferences),
                "once_": raced(repeats[:1], metric, constants, preferences),
            }
            true = truths[plain.chosen]
            row = {"metric": name, **vars(setting), "signal": setting.signal, "true": true}
            row |= {"apparent": sign * (plain.apparent - true), "width": plain.high - plain.low}
            for prefix, found in ways.items():
                row[f"{prefix}bias"] = sign * (found.corrected - truths[found.chosen])
                row[f"{prefix}covers"] = found.low <= truths[found.chosen] <= found.high
                row[f"{prefix}better"] = found.better_than_chance
            yield row | tested(repeats, metric, constants)


def report(table, setting):
    """Return the means by kind of cohort, by signal and size, and in all. `setting` has the fields that vary."""
    _, kind, *others = vars(setting)
    biases = ["apparent", *(f"{prefix}bias" for prefix in WAYS)]
    truth = table.groupby(["metric", kind, *others])["true"].transform("mean")
    table = table.assign(**table[biases].div(truth.where(table["metric"] == "rmse", 1), axis=0))
    for test in ("pooled_crown", "by_fold_crown", "pooled_power"):
        table[test] = table.filter(like=test).mean(axis=1)
    shown = [*biases, *(f"{prefix}covers" for prefix in WAYS), "pooled_crown", "by_fold_crown", "width"]
    groupings = (table.groupby(["metric", *keys]) for keys in ([kind], ["signal", "samples"]))
    means = [groups[shown].mean().assign(error=groups["bias"].sem()).round(3).to_string() for groups in groupings]
    columns = pd.DataFrame({METRICS[metric].label: summary(rows, kind) for metric, rows in table.groupby("metric")})
    lines = [["", *columns], ["---"] * (len(columns.columns) + 1), *columns.itertuples()]
    return "\n\n".join([*means, "\n".join(f"| {' | '.join(line)} |" for line in lines)])


def summary(rows, kind):
    """Return one metric's figures: the mean over all cohorts, and the range over their kinds."""
    bias = "{:+.1%}" if rows["metric"].iat[0] == "rmse" else "{:+.3f}"

    def figure(name, form="{:.1%}", among=rows):
        kinds = among.groupby(kind)[name].mean()
        return f"{form} ({form} to {form})".format(among[name].mean(), kinds.min(), kinds.max())

    noise, real = rows[~rows["signal"]], rows[rows["signal"]]
    figures = {"Bias of the apparent score": figure("apparent", bias)}
    for prefix, way in WAYS.items():
        figures[f"{way}: bias"] = figure(f"{prefix}bias", bias)
        figures[f"{way}: coverage"] = figure(f"{prefix}covers")
    return figures | {
        "Largest standard error of a kind's bias": bias.format(rows.groupby(kind)["bias"].sem().max()).lstrip("+"),
        "Noise called better than chance, at most": f"{max(noise[f'{prefix}better'].mean() for prefix in WAYS):.1%}",
        "Real signal called better than chance": f"{real['better'].mean():.1%}",
        "False crowns, pooled": figure("pooled_crown"),
        "False crowns, by fold": figure("by_fold_crown"),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cache", type=Path)
    parser.add_argument("--tables")
    parser.add_argument("--cohorts", type=int, default=40, help="for each setting")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--only", default="", help="text that a setting's description must hold")
    parser.add_argument("--prefer", type=int, default=KERNEL_RIDGE, help="the position of the preferred learner")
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
            for row in trials(
                setting, cohorts(setting, given.seed, given.cohorts, given.cache), constants, given.prefer
            )
        ]
    print(report(pd.DataFrame(rows), settings[0]))


if __name__ == "__main__":
    main()
