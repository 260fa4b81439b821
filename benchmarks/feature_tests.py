"""The false discovery rate, the power and the intervals' coverage of `signature --all`, where the truth is known.

python benchmarks/feature_tests.py [TABLES] [WORD]

Each design is crossed with each kind of noise. A tenth of the features go with the outcome, or else none does, when
any discovery is false. WORD keeps the designs that have it in their name.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from widebench import Dataset
from widebench.analysis.cohort.feature_tests import feature_tests

FEATURES = 500
NOISES = ("normal", "heavy tails", "outliers", "sparse counts", "gaps")
# The rows of each group, and what else is true of the design.
DESIGNS = {
    "40 against 40": ([1] * 80, {}),
    "10 against 90, unequal spread": ([1] * 100, {"share": 0.1, "spread": 2}),
    "10 against 90": ([1] * 100, {"share": 0.1}),
    "four classes": ([1] * 100, {"classes": 4}),
    "30 pairs": ([2] * 30, {"paired": 30}),
    "few groups: 8 pairs": ([2] * 8, {"paired": 8}),
    "40 patients, 4 samples each": ([4] * 40, {}),
    "few groups: 10 patients, 6 samples each": ([6] * 10, {}),
    "unequal groups, of 1 to 30 samples": ([30, 1, 20, 2, 10, 1, *[1, 2, 3] * 10], {}),
    "mixed: 15 paired, 30 not": ([2, 3, 4] * 5 + [1, 1, 3] * 10, {"paired": 15}),
    "confounded by age and cohort": ([1] * 200, {"confounded": True}),
    "confounded, 3 samples each": ([3] * 60, {"confounded": True}),
    "measurement, confounded, repeated": ([1, 2, 5] * 30, {"task": "regression", "confounded": True}),
    "survival": ([1] * 100, {"task": "survival"}),
    "survival, confounded, repeated": ([1, 2, 5] * 50, {"task": "survival", "confounded": True}),
    "survival, few groups: 12 cages of 8": ([8] * 12, {"task": "survival", "paired": 12}),
}


def made(rng, design, noise, real):
    """Return a dataset whose first `real` features go with the outcome: by 1 for two classes and normal noise."""
    sizes, given = DESIGNS[design]
    group = np.repeat(np.arange(len(sizes)), sizes)
    task, is_confounded = given.get("task", "classification"), given.get("confounded", False)
    age, cohort = rng.normal(size=len(sizes))[group], (np.arange(len(sizes)) % 3)[group]
    push, more = (age + cohort - 1) * is_confounded, {}
    is_paired = group < given.get("paired", 0)

    def draw(sample):
        """One value for each group, and for each row where the outcome differs within the group."""
        return np.where(is_paired, sample(size=len(group)), sample(size=len(sizes))[group])

    if task == "classification":
        place = (rng.permutation(len(sizes)) / len(sizes))[group]
        y = draw(rng.random) < expit(push - 0.5) if is_confounded else place < given.get("share", 0.5)
        y = (place * given["classes"]).astype(int) if "classes" in given else y.astype(int)
        y = np.where(is_paired, np.arange(len(group)) % 2, y)
        cause = y == 1
    elif task == "regression":
        cause = draw(lambda size: rng.standard_t(3, size)) / 3
        y = cause + push / 3
    else:
        cause = draw(rng.normal)
        frailty = rng.normal(size=len(sizes))[group] * is_paired
        death, end = draw(rng.exponential) / np.exp(cause + push / 2 + frailty), 2 * draw(rng.exponential)
        y, more = np.minimum(death, end), {"event": death <= end}

    sample = (lambda shape: rng.standard_t(2, shape)) if noise == "heavy tails" else rng.standard_normal
    alike = rng.uniform(0, 0.95, FEATURES)
    X = np.sqrt(alike) * sample((len(sizes), FEATURES))[group] + np.sqrt(1 - alike) * sample((len(group), FEATURES))
    X *= np.where(cause == 1, given.get("spread", 1) if noise != "sparse counts" else 1, 1)[:, None]
    X[:, :real] += np.outer(cause, (-1) ** np.arange(real))
    if is_confounded:
        X += np.outer(age, rng.normal(size=FEATURES)) + rng.normal(size=(3, FEATURES))[cohort]
        more |= {"covariates": pd.DataFrame({"age": age}), "cohorts": cohort}
    if noise == "outliers":
        X += 30 * (rng.random(X.shape) < 0.02)
    elif noise == "gaps":  # low values, more often
        X[rng.random(X.shape) < expit(-X - 1.5)] = np.nan
    elif noise == "sparse counts":  # in shares of one large feature, and with a depth that goes with the outcome
        means = np.exp(X + rng.normal(-1.5, 1.5, FEATURES))
        means[:, -1] = 1e5
        X = rng.poisson(means * np.exp(rng.normal(size=len(group)) / 2 + cause / 2)[:, None])
    positive = 1 if task == "classification" and "classes" not in given else None
    return Dataset(X, y, group, task=task, positive=positive, **more)


def trial(seed, design, noise, real):
    """Return the false share of the discoveries, the share of real features found, and the intervals' coverage."""
    dataset = made(np.random.default_rng([seed, NOISES.index(noise)]), design, noise, real)
    table = feature_tests(dataset, dataset.positive).features.set_index("feature").loc[dataset.feature_names]
    if noise == "sparse counts":
        table = table.iloc[:-1]  # the large feature's share does move with the real ones
    found, others = (table["q"] < 0.05).to_numpy(), table.iloc[real:].dropna(subset="low")
    covered = (others["low"] <= 0) & (others["high"] >= 0)
    return found[real:].sum() / max(1, found.sum()), found[:real].sum() / max(1, real), covered.mean()


if __name__ == "__main__":
    tables, word = int(sys.argv[1]) if len(sys.argv) > 1 else 40, "".join(sys.argv[2:])
    print(f"{'':42}False discovery rate with some real features / with none (power), for: {', '.join(NOISES)}")
    every = []
    for design in (name for name in DESIGNS if word in name):
        runs = [[[trial(seed, design, noise, real) for seed in range(tables)] for real in (50, 0)] for noise in NOISES]
        every.append(means := np.mean(runs, 2))
        fields = [f"{some[0]:.3f} / {none[0]:.3f} ({some[1]:.2f})" for some, none in means]
        print(f"{design:42}{'   '.join(fields)}   least coverage {means[..., 2].min():.3f}", flush=True)
    print("Mean false discovery rate: {:.3f} / {:.3f}".format(*np.mean(every, (0, 1))[:, 0]))
