"""If one of these fails, stored runs would be fitted again, or would mix old predictions with new ones."""

import json

import numpy as np
import pytest
from compatibility import pins
from support import shared

from widebench.models.catalogue import BUILTIN, SETS

FACTS = json.loads((pins.PINS / "facts.json").read_text("utf-8"))
# These grow their trees in a library whose next version may draw other random numbers. Runs refuse to mix versions.
GROWN_BY_A_LIBRARY = ("random-forest", "extra-trees", "lightgbm", "xgboost")


def test_digests():
    assert pins.digests() == FACTS["digests"]
    assert len(set(FACTS["digests"].values())) == len(pins.READINGS)


@pytest.mark.parametrize("name", FACTS["real digests"])
def test_digests_of_real_tables(name):
    assert pins.real_digest(shared(f"tables/{name}.parquet")) == FACTS["real digests"][name]


@pytest.mark.parametrize("name", SETS["paper"])
def test_the_papers_models_keep_their_identities(name):
    """But for the adapters that have been corrected, each of which says what was wrong with the released one."""
    expected = FACTS["identities"][name]
    if name in ("tabpfn-2.5", "tabpfn-3"):
        assert BUILTIN[name].fault_of(expected)
        expected = expected | {"adapter revision": 2}
    assert BUILTIN[name].identity() == expected


@pytest.mark.parametrize("name", sorted(FACTS["identities"].keys() - set(SETS["paper"])))
def test_the_models_that_predict_differently_have_a_later_revision(name):
    assert BUILTIN[name].revision > FACTS["identities"][name]["adapter revision"]


def test_fit_keys(tmp_path):
    now, released = pins.fit_keys(tmp_path), FACTS["fit keys"]
    if pins.library_versions()["scikit-learn"] != FACTS["versions"]["scikit-learn"]:
        # A user's model is named by its parameters, of which another scikit-learn may have more.
        released = {name: keys for name, keys in released.items() if not name.startswith("mine")}
    assert {name: now[name] for name in released} == released


@pytest.mark.parametrize("name", SETS["standard"])
def test_the_papers_models_keep_their_predictions(name, tmp_path):
    if name in GROWN_BY_A_LIBRARY and not BUILTIN[name].versions().items() <= FACTS["versions"].items():
        pytest.skip(f"pinned under {FACTS['versions']}")
    with np.load(pins.PINS / "predictions.npz") as released:
        np.testing.assert_allclose(pins.predictions(tmp_path, [name])[name], released[name], rtol=1e-5, atol=1e-6)
