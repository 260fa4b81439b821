import json
import pickle
import subprocess
import sys
import threading
import tomllib
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator
from support import cohort, needs

import widebench as wb
from widebench.models import pretrained as foundation
from widebench.models.builtin import ModelSetup, for_tasks
from widebench.models.catalogue import BUILTIN, SETS
from widebench.models.pretrained.output_codes import OutputCodes, codebook
from widebench.models.requirements import WeightFile, hub_file
from widebench.protocol.grid import PAPER_FEATURES, PAPER_SAMPLES, Cell, grid

QUICK = ["--target", "y", "--folds", 2, "--repeats", 1, "--jobs", 1]


@pytest.fixture
def table():
    cohort().to_csv("c.csv", index=False)
    return "c.csv"


def pretrained(monkeypatch, download):
    """The linear model, as if it had weights."""
    linear = BUILTIN["linear"]

    def make(task, seed, folder):
        assert (folder / "sub/w.bin").read_bytes()
        return linear.makers[task](seed)

    model = replace(
        linear,
        name="tabicl",
        weights=(WeightFile("sub/w.bin", "https://example.org/makers", download),),
        makers=for_tasks(make),
    )
    monkeypatch.setitem(BUILTIN, "tabicl", model)


def test_the_papers_set_is_its_19_models_its_baseline_and_its_reference():
    roles = [BUILTIN[name].role for name in SETS["paper"]]
    assert [roles.count(role) for role in ("ranked", "baseline", "reference")] == [19, 1, 1]
    assert sum(BUILTIN[name].family == "foundation" for name in SETS["paper"]) == 9


def test_every_extra_that_a_model_names_exists():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert {model.extra for model in BUILTIN.values()} - {None} <= project["optional-dependencies"].keys()


@pytest.mark.parametrize("name", [name for name, model in BUILTIN.items() if not model.extra])
def test_the_base_models_pass_the_contract(cli, name, monkeypatch):
    if BUILTIN[name].family == "forest":  # fewer trees of the same kind
        fewer = BUILTIN[name].parameters | {"n_estimators": 20}
        monkeypatch.setitem(BUILTIN, name, replace(BUILTIN[name], parameters=fewer))
    outcome = cli("models", "--test", name, "--format", "json")
    assert [check for check in json.loads(outcome.out)["contract"] if not check["passed"]] == []
    assert outcome.code == 0


def test_the_contract_names_what_a_model_gets_wrong(cli):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "from sklearn.linear_model import LogisticRegression\n"
        "class Careless(LogisticRegression):\n"
        "    def predict_proba(self, X):\n"
        "        noise = np.random.default_rng().dirichlet(np.ones(len(self.classes_)), len(X))\n"
        "        return 0.9 * super().predict_proba(X)[:, ::-1] + 0.1 * noise\n"
    )
    outcome = cli("models", "--test", "mine.py:Careless", "--format", "json")
    failed = {check["check"] for check in json.loads(outcome.out)["contract"] if not check["passed"]}
    assert failed == {"aligned probabilities", "repeatable classification", "missing and constant columns, classes"}
    assert outcome.code == 1


def test_the_contract_notices_a_built_in_models_probabilities_in_the_wrong_order(cli, monkeypatch):
    class Swapped(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    monkeypatch.setitem(BUILTIN, "knn", replace(BUILTIN["knn"], makers={"classification": lambda seed, k: Swapped()}))
    checks = json.loads(cli("models", "--test", "knn", "--format", "json").out)["contract"]
    (aligned,) = [check for check in checks if check["check"] == "aligned probabilities"]
    assert not aligned["passed"]
    assert "0.33, but 1.00" in aligned["problem"]


def test_a_model_that_cannot_run_stops_the_run_by_name_and_is_left_out_of_a_set(cli, table, monkeypatch):
    lacking = replace(BUILTIN["svm"], requires=("no-such-library", "numpy<1"), extra="neural")
    monkeypatch.setitem(BUILTIN, "svm", lacking)
    monkeypatch.setitem(SETS, "bio", ["svm", "pls"])
    for models in ("svm", "bio,svm"):
        refused = cli("run", table, *QUICK, "--models", models)
        assert (refused.code, Path("runs").exists()) == (2, False)
        assert f"no-such-library and numpy<1 (not {np.__version__})" in refused.err
        assert 'pip install ".[neural]"' in refused.err

    outcome = cli("run", table, *QUICK, "--models", "bio")
    assert outcome.code == 0
    assert outcome.err.count("Left out") == 2  # as it starts, and as it ends
    assert "1 model, svm" in Path("runs/c/report.html").read_text("utf-8")
    assert set(wb.open_run("runs/c").models) == {"constant", "pls"}
    listed = json.loads(cli("models", "bio", "--format", "json").out)["models"]
    assert [(row["ready"], row["next_step"]) for row in listed] == [(False, 'pip install ".[neural]"'), (True, None)]


def test_a_variant_is_listed_with_the_needs_and_licence_of_its_model(cli, monkeypatch):
    monkeypatch.setitem(BUILTIN, "svm", replace(BUILTIN["svm"], requires=("no-such-library",), extra="neural"))
    (row,) = json.loads(cli("models", "svm@top20", "--format", "json").out)["models"]
    assert (row["model"], row["ready"], row["next_step"]) == ("svm@top20", False, 'pip install ".[neural]"')
    assert row["licence"] == BUILTIN["svm"].licence


def test_weights_are_fetched_once_before_any_fit_and_never_by_a_dry_or_offline_run(cli, table, monkeypatch):
    Path("fetches").mkdir()
    pretrained(monkeypatch, lambda path: [Path("fetches/one").touch(exist_ok=False), path.write_bytes(b"abc")])
    command = ["run", table, *QUICK, "--models", "tabicl", "--weights", "my weights"]
    assert "fetch sub/w.bin" in cli(*command, "--dry-run").err
    offline = cli(*command, "--offline")
    assert offline.code == 2
    assert "widebench models --fetch tabicl" in offline.err
    assert "--fetch tabicl --weights 'my weights'" in cli("models", "tabicl", "--weights", "my weights").out
    assert not Path("fetches/one").exists()

    assert [cli(*command).code, cli(*command, "--offline").code, cli("run", "runs/c/study.toml").code] == [0, 0, 0]
    sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert wb.open_run("runs/c").models["tabicl"].identity["SHA-256 of sub/w.bin"] == sha256_of_abc


def test_weights_that_cannot_be_had_are_no_loss(cli, table, monkeypatch):
    def gated(path):
        raise PermissionError("accept the licence first")

    pretrained(monkeypatch, gated)
    for outcome in (cli("run", table, *QUICK, "--models", "tabicl"), cli("models", "--fetch", "tabicl")):
        assert outcome.code == 2
        assert "accept the licence first" in outcome.err
        assert "https://example.org/makers" in outcome.err
    assert not Path("runs").exists()


@pytest.fixture
def host(tmp_path):
    class Hub(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("ETag", f'"{"f" * 64}"' if "damaged" in self.path else '"1"')
            self.send_header("X-Repo-Commit", "0" * 40)
            super().end_headers()

        def translate_path(self, path):
            return super().translate_path(path.replace("0" * 40, "main"))

    (root := tmp_path / "host").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield root, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["tabfm", "mitra", "tabpfn-wide-8k"])
def test_each_makers_client_puts_its_files_where_the_adapter_looks(name, host, monkeypatch, tmp_path):
    needs(name)
    from importlib.metadata import version

    from huggingface_hub import constants

    root, address = host
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    for setting, value in {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template}.items():
        monkeypatch.setattr(constants, setting, value)
    monkeypatch.setattr("tabpfn.model_loading._version_has_direct_download_option", lambda _: False)
    monkeypatch.setattr(foundation, "WIDE_RELEASES", address)
    files = ("config.json", "model.safetensors")
    wide = version("tabpfnwide") if name.startswith("tabpfn-wide") else None  # it has an environment of its own
    published = {
        "tabfm": [f"google/tabfm-1.0.0-pytorch/resolve/main/{t}/{f}" for t in BUILTIN[name].tasks for f in files],
        "mitra": [f"autogluon/mitra-{kind}/resolve/main/{f}" for kind in ("classifier", "regressor") for f in files],
        "tabpfn-wide-8k": [
            f"download/v{wide}/tabpfn-wide-v2-8k.pt",
            "Prior-Labs/TabPFN-v2-clf/resolve/main/tabpfn-v2-classifier-finetuned-zk73skhh.ckpt",
        ],
    }[name]
    for path in published:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)
    model = ModelSetup(tmp_path / "weights").ready(BUILTIN[name])
    assert [(tmp_path / "weights" / file.name).read_text() for file in model.weights] == published

    with pytest.raises(wb.UserError, match="could not be fetched"):
        ModelSetup(tmp_path / "weights").ready(replace(model, weights=(hub_file("nobody/nothing", "w.bin"),)))
    assert not (tmp_path / "weights/w.bin").exists()

    (root / "some/damaged/resolve/main").mkdir(parents=True)
    (root / "some/damaged/resolve/main/w.bin").write_text("not what its digest says")
    with pytest.raises(wb.UserError, match="SHA-256 is .* where the hub has fff"):
        ModelSetup(tmp_path / "weights").ready(replace(model, weights=(hub_file("some/damaged", "w.bin"),)))
    assert not (tmp_path / "weights/w.bin").exists()


def test_another_packages_entry_point_is_a_model(cli, table, tmp_path, monkeypatch):
    (info := tmp_path / "site/theirs-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.4\nName: theirs\nVersion: 1.0\nLicense-Expression: MIT\n")
    (info / "entry_points.txt").write_text(
        "[widebench.models]\nbayes = theirs:make\nbroken = theirs:absent\nlinear = theirs:make\n"
    )
    (tmp_path / "site/theirs.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nmake = lambda: GaussianNB()\n"
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    listed = {row["model"]: row for row in json.loads(cli("models", "--format", "json").out)["models"]}
    assert (listed["bayes"]["ready"], listed["bayes"]["licence"], listed["broken"]["ready"]) == (True, "MIT", False)
    assert listed["linear"]["family"] == "linear"
    assert cli("run", table, *QUICK, "--models", "bayes").code == 0
    assert wb.open_run("runs/c").scores().query("model == 'bayes'")["macro_f1"].min() > 0.7


def test_autogluon_runs_at_the_papers_two_cells_and_outlasts_its_budget():
    autogluon = BUILTIN["autogluon"]
    assert autogluon.cells(grid(PAPER_FEATURES, PAPER_SAMPLES)) == {Cell(10_000, 100), Cell("full", "full")}
    assert autogluon.cells(grid([50, 200], [20])) == [Cell(200, 20)]
    assert autogluon.within(60).seconds_allowed(10) == 70


@pytest.mark.parametrize(("name", "classes"), [("elastic-net", 3), ("lightgbm", 2), ("linear", 0)])
def test_a_kept_estimator_is_the_one_that_was_benchmarked(name, classes):
    frame = cohort(rows=120, classes=classes, groups=40)
    data = wb.load(frame, "y", "patient")
    made = wb.benchmark(data, [name], folds=2, repeats=1, jobs=1, progress=False).predictions()
    made = made[(made["model"] == name) & (made["fold"] == 1)]
    train, features = frame.drop(index=made["row"]), data.feature_names
    kept = wb.estimator(name, data.task, seed=1).fit(train[features], train["y"], groups=train["patient"])
    kept, queries = pickle.loads(pickle.dumps(kept)), frame.loc[made["row"], features]
    if classes:
        np.testing.assert_allclose(kept.predict_proba(queries), made.filter(like="probability_"), atol=1e-6)
    else:
        np.testing.assert_allclose(kept.predict(queries), made["prediction"], rtol=1e-6)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_kept_estimator_passes_scikit_learns_own_checks(task):
    results = check_estimator(wb.estimator("ridge-cv", task), on_fail=None, on_skip=None)
    failed = [result["check_name"] for result in results if result["status"] == "failed"]
    assert failed == ["check_estimators_empty_data_messages"]  # with no usable column, a fit is the constant


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bio", "regression"), "'bio'.* set"),
        (("shrunken-centroid", "regression"), "'shrunken-centroid'.*regression"),
        (("linaer", "regression"), "'linaer'.*'linear'"),
        (("linear", "binary"), "task 'binary'"),
    ],
)
def test_estimator_explains_what_it_cannot_give(arguments, message):
    with pytest.raises(wb.UserError, match=message):
        wb.estimator(*arguments)


@given(classes=st.integers(11, 300), seed=st.integers(0, 100))
def test_output_codes_use_every_symbol_and_tell_all_classes_apart(classes, seed):
    codes = codebook(classes, 10, seed)
    assert all(set(code) == set(range(10)) for code in codes)
    assert len(np.unique(codes, axis=1).T) == classes


def test_output_codes_recover_the_classes_or_else_their_shares():
    rng = np.random.default_rng(0)
    y = np.concatenate([np.arange(14).repeat(10), np.zeros(30, int)])
    X = 10 * np.eye(14)[y] + rng.normal(size=(170, 14))
    assert (OutputCodes(LinearDiscriminantAnalysis(), 5, 0).fit(X, y).predict_proba(X).argmax(1) == y).mean() > 0.98
    np.testing.assert_allclose(OutputCodes(DummyClassifier(), 5, 0).fit(X, y).predict_proba(X)[0], np.bincount(y) / 170)


def test_the_base_models_and_the_list_never_import_torch():
    code = (
        "import sys, numpy as np, widebench as wb; from widebench.workflows.models import list_models\n"
        "list_models([], None)\n"
        "for name in ('linear', 'lightgbm', 'svm'): wb.estimator(name, 'regression').fit(np.eye(9), np.arange(9))\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
