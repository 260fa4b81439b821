"""To predict, only the features that a model needs are read from a large file, and nothing else changes."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widebench as wb
from widebench.data.reading.formats import excerpts
from widebench.workflows.frozen import reading

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PROBES = [f"cg{n:07}" for n in range(900)]
OF_THE_MODEL = [*PROBES[300:600:30], "HLA-A"]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"S{seed}-{n}" for n in range(rows)], name="sample_id")
    made = pd.DataFrame(rng.uniform(0.1, 0.9, (rows, 900)).round(3), ids, PROBES).rename(columns={PROBES[700]: "HLA-A"})
    made.insert(450, "age", rng.integers(40, 80, rows))
    return made


def frozen(columns, **options):
    train = table(60, 0)
    data = wb.load(train[columns].assign(y=train[PROBES[300]] > 0.5), "y", covariates="age", **options)
    run = wb.benchmark(data, ["ridge-cv@top11"], folds=3, repeats=1, out="run", progress=False)
    return wb.freeze(run, "model.wb", progress=False)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("model")):
        return frozen([*OF_THE_MODEL, "age"])


def series(new):
    ages = "\t".join(f"age: {age}" for age in new["age"])
    values = new.drop(columns="age").T.rename_axis("ID_REF").to_csv(sep="\t", lineterminator="\n")
    text = f"!Sample_characteristics_ch1\t{ages}\n!series_matrix_table_begin\n{values}!series_matrix_table_end\n"
    Path("new.txt").write_text(text)


WRITERS = {
    "new.csv": lambda new: new.to_csv("new.csv"),
    "new.tsv": lambda new: new.T.rename_axis("probe").to_csv("new.tsv", sep="\t"),
    "new.csv.gz": lambda new: new.T.to_csv("new.csv.gz", sep=";", decimal=",", quoting=1),
    "new.parquet": lambda new: new.to_parquet("new.parquet"),
    "new.pq": lambda new: new.T.rename_axis("probe").to_parquet("new.pq"),
    "new.txt": series,
}


@pytest.fixture
def both_ways(monkeypatch):
    """Checks that an excerpt gives what the whole file does. Returns that, and how many features were read."""
    widths, add = [], reading.add_block_files
    monkeypatch.setattr(reading, "add_block_files", lambda *a: widths.append(len(a[0].table.names)) or add(*a))

    def outcome(model, file, smallest):
        monkeypatch.setattr(excerpts, "SMALLEST_FILE", smallest)
        try:
            found = model.predict(file)
        except wb.UserError as error:
            return str(error)
        return found.to_csv() + " ".join(found.attrs["warnings"])

    def compare(model, file):
        whole = outcome(model, file, np.inf)
        assert outcome(model, file, 0) == whole
        return whole, widths[-1] if widths else None

    return compare


@pytest.mark.parametrize("file", WRITERS)
def test_an_excerpt_gives_the_same_predictions_and_warnings(model, both_ways, file):
    new = table(8, 1).drop(columns=OF_THE_MODEL[1])
    new.loc["S1-3", OF_THE_MODEL[2]] = 900
    WRITERS[file](new)
    said, width = both_ways(model, file)
    assert width < 250
    assert f"1 of 11 features ({OF_THE_MODEL[1]})" in said
    assert "On another scale than the training data: 1 of 8 samples ('S1-3')" in said


@pytest.mark.parametrize("file", ["new.csv", "new.tsv"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda new: new.rename(columns={"HLA-A": "HLA.A"}), "as R respells them"),
        (lambda new: new.rename(columns={PROBES[650]: OF_THE_MODEL[0]}), "more than one column"),
        (lambda new: new.mask((new.index == "S1-2")[:, None] & (new.columns != PROBES[655])), "No prediction"),
    ],
)
def test_a_doubt_is_settled_as_in_the_whole_file(model, both_ways, file, change, expected):
    WRITERS[file](change(table(8, 1)))
    assert expected in both_ways(model, file)[0]


def test_damage_among_the_other_rows_is_still_refused(model, both_ways):
    WRITERS["new.tsv"](table(8, 1))
    text = Path("new.tsv").read_text()
    for damaged, expected in ((text[:-20], "cut off"), (text.replace(PROBES[655], "a\tb"), "Line 658 ")):
        Path("new.tsv").write_text(damaged)
        assert expected in both_ways(model, "new.tsv")[0]


def test_a_transform_over_all_features_reads_them_all(both_ways):
    WRITERS["new.tsv"](new := table(8, 1))
    assert both_ways(frozen(list(new), transform="clr"), "new.tsv")[1] == 901


def test_predicting_loads_no_library_that_only_fits():
    fixtures = Path(__file__).parents[1] / "compatibility"
    code = f"""import sys
from widebench.cli.app import app
for file in {[str(fixtures / "model-2" / name) for name in ("blend", "ridge-cv@top8", "wide-forest")]}:
    app(["predict", file + ".wb", file + ".csv"], standalone_mode=False)
print("Loaded:", sorted({{"sklearn", "scipy.stats", "numba"}} & set(sys.modules)))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "Loaded: []"
