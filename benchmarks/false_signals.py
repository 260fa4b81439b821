"""How often the permutation test of `check` finds a signal in noise. It should be at most 5%.

python benchmarks/false_signals.py [TABLES]
"""

import sys

import numpy as np

from widebench.models.signal import ALPHA, permutation_test

ROWS, FEATURES = 42, 100


def passes(seed: int, rows_a_person: int, classify: bool) -> bool:
    """Return whether a table of noise passes, in which a person's rows are alike and share their target."""
    rng = np.random.default_rng(seed)
    people = ROWS // rows_a_person
    person = np.arange(ROWS) // rows_a_person
    X = rng.normal(size=(people, FEATURES))[person] + rng.normal(size=(ROWS, FEATURES)) / 3
    truth = (np.arange(people) % 3 == 0).astype(int) if classify else rng.exponential(size=people)
    p_value, _ = permutation_test(X.astype(np.float32), truth[person], person, classify, rng, 1, lambda _: None)
    return p_value < ALPHA


if __name__ == "__main__":
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for name, design in {"classes": (1, True), "classes, 3 rows a person": (3, True), "regression": (1, False)}.items():
        print(f"{name}: {sum(passes(seed, *design) for seed in range(tables))} of {tables}", flush=True)
