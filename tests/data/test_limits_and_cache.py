import gzip
import hashlib
import os
import time
from pathlib import Path

import numpy as np
import pytest
import rdata
from scipy import io, sparse
from support import cohort

import widebench as wb
from widebench.data import cache
from widebench.data.findings import revealed
from widebench.data.reading import size_limits as limits
from widebench.data.reading import table_cache
from widebench.data.reading.formats import delimited
from widebench.data.reading.tables import streams

TABLE = cohort(rows=40, columns=30, groups=8)
TEXT = TABLE.to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.csv", TABLE.to_csv),
        ("x.parquet", TABLE.to_parquet),
        ("x.feather", TABLE.to_feather),
        ("x.xlsx", TABLE.to_excel),
        ("x.rds", lambda path: rdata.write_rds(path, TABLE.filter(like="gene"))),
        ("x.mat", lambda path: io.savemat(path, {"X": np.ones((40, 30))})),
    ],
)
def test_a_table_that_cannot_fit_in_memory_is_refused(name, write, monkeypatch):
    write(name)
    monkeypatch.setattr(limits, "memory", lambda: 10_000)
    with pytest.raises(wb.UserError, match=f"{name} .* GB of memory"):
        wb.load(name, "y")


def test_a_sparse_matrix_is_refused_before_it_is_made_dense():
    import anndata

    huge = sparse.csr_matrix((120_000, 100_000), dtype=np.float32)
    anndata.settings.allow_write_nullable_strings = True
    anndata.AnnData(huge).write_h5ad("huge.h5ad")
    for load in (lambda: wb.load("huge.h5ad", "y"), lambda: wb.Dataset(huge, [0, 1])):
        with pytest.raises(wb.UserError, match="120,000 x 100,000 values. The limits are"):
            load()


def test_a_large_sparse_mat_file_is_judged_by_its_chosen_matrix():
    io.savemat("x.mat", {"X": np.eye(3), "Y": [0, 1, 1], "graph": sparse.csc_array((200_000, 200_000))})
    assert wb.load("x.mat").X.tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(
    ("limit", "value", "piece", "message"),
    [
        ("MOST_UNPACKED_BYTES", 10**7, TEXT, "unpacks to over"),
        ("MOST_VALUES", 10**6, TEXT, "has at least [\\d,]+ x 33 values"),
        ("LONGEST_LINE", 10**6, "0," * 5_000, "has a line of over 1,000,000 characters"),
        ("LONGEST_SIDE", 10**5, "\n" * 10_000, "has over 100,000 lines"),
    ],
    ids=["bytes", "values", "line", "blank lines"],
)
def test_an_archive_beyond_a_limit_is_refused_long_before_its_end(limit, value, piece, message, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(streams, "_BYTES_TO_JUDGE_BY", 200_000)
    member = gzip.compress((piece * 20).encode())
    # Reading on to the damage, a tenth of the way in, would give another message.
    Path("x.csv.gz").write_bytes(gzip.compress(TEXT.encode()) + member * 300 + b"damage" + member * 2_700)
    with pytest.raises(wb.UserError, match=message):
        wb.load("x.csv.gz", "y")


def test_an_archive_far_beyond_a_limit_is_not_measured_up_to_that_limit(monkeypatch):
    monkeypatch.setattr(limits, "MOST_VALUES", 3 * 10**7)
    monkeypatch.setattr(streams, "_BYTES_TO_JUDGE_BY", 200_000)
    monkeypatch.setattr(streams, "_BYTES_THAT_CONFIRM", 10**7)
    member = gzip.compress((TEXT * 20).encode())
    Path("x.csv.gz").write_bytes(member * 300 + b"damage" + member * 5_000)
    with pytest.raises(wb.UserError, match="has at least"):
        wb.load("x.csv.gz", "y")


def test_a_plain_file_beyond_a_limit_is_refused_from_its_first_part(monkeypatch):
    monkeypatch.setattr(limits, "MOST_VALUES", 50_000)
    monkeypatch.setattr(streams, "_BYTES_TO_JUDGE_BY", 20_000)
    Path("x.csv").write_bytes(TEXT.encode() * 20 + b"\xff" + TEXT.encode() * 200)
    with pytest.raises(wb.UserError, match="has at least"):
        wb.load("x.csv", "y")


def test_an_archive_that_only_begins_like_a_huge_one_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MOST_VALUES", 400_000)
    monkeypatch.setattr(streams, "_BYTES_TO_JUDGE_BY", 100_000)
    table = cohort(rows=10_000, columns=30)
    table.iloc[:6_000, 2:] = 0
    table.drop(columns="sample_id").to_csv("x.csv.gz", index=False)
    assert wb.load("x.csv.gz", "y").X.shape == (10_000, 30)


@pytest.fixture
def parses(monkeypatch):
    """A list that grows each time that a file is parsed. Small files are cached too."""
    calls, parse = [], delimited.parse_records
    monkeypatch.setattr(table_cache, "_SMALLEST_FILE", 0)
    monkeypatch.setattr(delimited, "parse_records", lambda *arguments: calls.append(1) or parse(*arguments))
    Path("x.csv").write_text("A title\n" + TEXT)
    return calls


COMPUTED = ("classes", "truth", "group_codes", "cohort_codes", "digest", "facts")


def described(data):
    messages = [*data.guarded_notes, *(finding.message for finding in data.findings)]
    with np.printoptions(threshold=10**6, precision=17):
        parts = sorted((name, repr(value)) for name, value in vars(data).items() if name not in COMPUTED)
        return parts, [*map(revealed, messages)], data.X.flags.writeable


@pytest.mark.parametrize("transpose", [False, True])
def test_a_second_load_comes_from_the_cache(parses, transpose):
    if transpose:
        TABLE.T.to_csv("x.csv", header=False)
    first, second = (wb.load("x.csv", "y", "patient", transpose=transpose) for _ in range(2))
    assert (described(second), len(parses)) == (described(first), 1)


@pytest.mark.parametrize("y", [TABLE["y"], TABLE["y"] == "case", np.arange(40) % 2, TABLE["gene0"] / 7])
def test_the_cache_keeps_all_of_a_dataset_and_sees_other_labels_and_options(parses, y):
    labels = TABLE[["sample_id"]].assign(y=y, site=["a", "b"] * 20)
    labels[1:].to_csv("labels.csv", index=False)
    options = {"labels": "labels.csv", "batch": "site", "where": "sample_id!=s7"}
    first, second = (wb.load("x.csv", "y", **options) for _ in range(2))
    assert (described(second), len(parses)) == (described(first), 1)
    assert len(wb.load("x.csv", "y", **options | {"where": "site=a"}).y) == 19
    labels[3:].to_csv("labels.csv", index=False)
    assert len(wb.load("x.csv", "y", **options).y) == 36


@pytest.mark.skipif(os.name == "nt", reason="every file is hashed")
def test_a_file_is_hashed_again_until_it_has_settled(monkeypatch):
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *arguments: hashed.append(1) or digest(*arguments))
    (path := Path("x.csv")).write_bytes(b"a,b")
    for age, hashes in ((0, 3), (10**10, 4)):
        monkeypatch.setattr(time, "time_ns", lambda age=age: path.stat().st_ctime_ns + age)
        assert {cache.remembered_digest(path) for _ in range(3)} == {hashlib.sha256(b"a,b").hexdigest()}
        assert len(hashed) == hashes


@pytest.mark.parametrize("settling", [0, 10**12])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(parses, settling, monkeypatch):
    monkeypatch.setattr(cache, "_NANOSECONDS_TO_SETTLE", settling)
    wb.load("x.csv", "y")
    before = Path("x.csv").stat()
    while not settling and Path("x.csv").stat().st_ctime_ns == before.st_ctime_ns:
        Path("x.csv").touch()
    Path("x.csv").write_text("A title\n" + TEXT.replace("case", "CAse"))
    os.utime("x.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert wb.load("x.csv", "y").classes.tolist() == ["CAse", "control"]


def test_another_target_is_not_rounded_by_the_cache(parses):
    wb.load("x.csv", "y")
    assert wb.load("x.csv", "gene9").y.tolist() == TABLE["gene9"].tolist()


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-30],
        lambda b: b[:999] + b"flip" + b[1003:],
        lambda b: b"",
        lambda b: b.replace(b"<f4", b"<i4", 1),
        lambda b: b.replace(b"}", b"(", 1),
    ],
)
def test_a_damaged_entry_is_parsed_again(parses, damage):
    digest = wb.load("x.csv", "y").digest
    (entry,) = Path("cache/tables").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert ([wb.load("x.csv", "y").digest for _ in range(2)], len(parses)) == ([digest] * 2, 2)


def test_the_cache_is_bounded_and_optional(parses, monkeypatch):
    monkeypatch.setattr(table_cache, "_MOST_BYTES", 20_000)
    for target in ("gene1", "gene2", "gene3", "gene4"):
        wb.load("x.csv", target)
    assert 0 < sum(entry.stat().st_size for entry in Path("cache/tables").iterdir()) <= 20_000
    monkeypatch.setenv("WIDEBENCH_CACHE", "x.csv")
    assert wb.load("x.csv", "y").X.shape == (40, 30)
    assert cache.remembered_digest(Path("x.csv")) == cache.file_digest(Path("x.csv"))


def test_the_cache_sees_a_change_of_code_in_any_subfolder(monkeypatch):
    monkeypatch.setattr(table_cache, "files", lambda package: "code")
    Path("code/new/layout").mkdir(parents=True)
    digests = set()
    for text in ("a = 1", "a = 2"):
        Path("code/new/layout/reader.py").write_text(text)
        digests.add(table_cache._code_digest.__wrapped__())
    assert len(digests) == 2
