"""Sequences, and their embeddings. Evo2 itself needs a GPU, so a small network takes its place."""

import gzip
import hashlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import widebench as wb
from widebench.data.features.sequences import proteins, read_fasta
from widebench.datasets.access import Unavailable
from widebench.datasets.embeddings import esm, evo2
from widebench.workflows.curate.embed import Embedder

SMALL = "facebook/esm2_t6_8M_UR50D"
FASTA = ">sp|P1|A_YEAST Kinase OS=Baker's yeast kind=soluble\nMKTA\nYIAK\n>b [kind=membrane]\nMLLV\n"


@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        "\ufeff" + FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        "; note\n\n" + FASTA.replace("\nMKTA", "\n mk ta \n").replace(">b", "> b").rstrip() + "*",
    ],
)
def test_fasta_as_it_is_saved_and_typed(text):
    Path("p.fa.gz").write_bytes(gzip.compress(text.encode()))
    table = read_fasta(Path("p.fa.gz"))
    assert table[["id", "OS", "kind"]].to_numpy().tolist() == [
        ["P1", "Baker's yeast", "soluble"],
        ["b", "", "membrane"],
    ]
    assert proteins(table["sequence"], table["id"]) == ["MKTAYIAK", "MLLV"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("MKT\n>a\nMK", [], "Line 1 of p.fa comes before any '>' line"),
        ("", [], "holds no sequences"),
        (">a\nMK\n>a\nML", [], "has the id 'a' twice"),
        (">a\n>b\nML", [], "'a' in p.fa has no sequence"),
        (">a\nMK--T", [], "'a' in p.fa has '-' at position 3, which is not an amino acid. Remove the alignment's gaps"),
        (">a\nMK*T", [], "has '*' at position 3"),
        (">a\n" + "ACGT" * 20, [], "look like DNA or RNA"),
        (">a\nMKLE", ["--model", "evo2_7b"], "has 'L' at position 3, which is not a base of DNA"),
        (FASTA, ["--target", "knd"], "no column 'knd'. Did you mean 'kind'"),
        (FASTA, ["--group", "OS"], "'b' in p.fa has no OS"),
        (FASTA, ["--reference", "sequence"], "--reference is for variants of DNA"),
        (FASTA, ["--layer", "x"], "has no use for --layer"),
        (FASTA, ["--out", "x.csv"], "Name a .parquet file"),
        (FASTA, ["--out", "precious.parquet"], "exists, and is not an earlier embedding"),
    ],
)
def test_a_mistake_is_refused_before_any_model_is_loaded(cli, monkeypatch, text, arguments, message):
    monkeypatch.delattr(Embedder, "load")
    Path("p.fa").write_text(text)
    Path("precious.parquet").write_text("mine")
    outcome = cli("embed", "p.fa", *arguments)
    assert (outcome.code, Path("precious.parquet").read_text()) == (2, "mine")
    assert message in outcome.err


@given(st.lists(st.sampled_from([1, 7, 1021, 1022, 1023, 2044, 2500]), min_size=1, max_size=5), st.integers(1, 5000))
def test_every_residue_counts_once_whatever_the_chunks_and_batches(lengths, tokens):
    rng = np.random.default_rng(0)
    sequences = ["".join(rng.choice([*"ACDE"], length)) for length in lengths] * 2

    def sums(chunks):  # each residue's vector is its letter's code and its place in the chunk
        assert len(chunks) == 1 or len(chunks) * (max(map(len, chunks)) + 2) <= tokens
        return np.array([[sum(map(ord, chunk)), sum(range(len(chunk)))] for chunk in chunks])

    expected = [np.mean([[ord(letter), at % 1022] for at, letter in enumerate(s)], 0) for s in sequences]
    np.testing.assert_allclose(esm.mean_over_chunks(sequences, sums, tokens, lambda _: None), expected, rtol=1e-6)


@pytest.fixture(scope="module")
def small_model():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    try:
        return esm.Esm(SMALL, None, "cpu")
    except Unavailable as error:
        pytest.skip(f"needs {SMALL}: {error}")


@pytest.mark.heavy
def test_esm_agrees_with_the_model_run_on_one_chunk_at_a_time(small_model):
    import torch
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    real = pd.read_parquet(shared("tables/deeploc_membrane_seq.parquet"))["sequence"]
    sequences = [min(real[real.str.len() > 1022 + 30], key=len), *sorted(real, key=len)[:40:10]]
    tokenizer = AutoTokenizer.from_pretrained(SMALL, revision=esm.REVISIONS[SMALL])
    network = AutoModelForMaskedLM.from_pretrained(SMALL, revision=esm.REVISIONS[SMALL])

    def residues(chunk):
        return network(**tokenizer(chunk, return_tensors="pt"), output_hidden_states=True).hidden_states[-1][0, 1:-1]

    with torch.no_grad():
        expected = [torch.cat([residues(part) for part in (s[:1022], s[1022:]) if part]).mean(0) for s in sequences]
    np.testing.assert_allclose(small_model.embed(sequences, lambda _: None), np.array(expected), atol=2e-5)


@pytest.mark.heavy
def test_embedded_real_proteins_beat_the_constant(small_model, cli):
    table = pd.read_parquet(shared("tables/deeploc_membrane_seq.parquet"))
    table = table[table["sequence"].str.len() < 130].groupby("target").head(25)
    Path("p.faa").write_text(
        "".join(f">{row.sample_id} site={row.target}\n{row.sequence}\n" for row in table.itertuples())
    )
    assert cli("embed", "p.faa", "--target", "site", "--model", SMALL, "--device", "cpu").out == "p-embedded.parquet\n"
    manifest = json.loads(Path("p-embedded.manifest.json").read_text())
    assert (manifest["revision"], manifest["rows"], manifest["dimensions"]) == (esm.REVISIONS[SMALL], 50, 320)
    for role in ("source", "output"):
        assert manifest[role]["sha256"] == hashlib.sha256(Path(manifest[role]["file"]).read_bytes()).hexdigest()
    data = wb.load("p-embedded.parquet", "target")
    assert (data.X.shape, data.y.tolist()) == ((50, 320), table["target"].tolist())
    scores = (
        wb.benchmark(data, "linear", repeats=1, jobs=1, progress=False).scores().groupby("model")["macro_f1"].mean()
    )
    assert scores["linear"] > scores["constant"] + 0.25


@pytest.mark.parametrize(("length", "first"), [(100, 0), (8192, 0), (8193, 0), (8194, 1), (10_001, 904)])
def test_evo2_sees_the_central_8192_bases(length, first):
    positions = "".join(map(chr, range(length)))
    assert [*map(ord, evo2.centre(positions))] == [*range(first, first + min(length, 8192))]


@pytest.mark.heavy
def test_variants_are_cropped_pooled_joined_reference_first_and_grouped(cli, monkeypatch):
    torch = pytest.importorskip("torch")
    windows = []

    class StandIn:
        """The evo2 package's interface. Its layer marks each base, so that the mean is the composition."""

        def __init__(self, name):
            self.model = SimpleNamespace(get_submodule=lambda layer: None, parameters=lambda: iter([torch.zeros(1)]))
            self.tokenizer = SimpleNamespace(tokenize=lambda text: [*np.frombuffer(text.encode(), np.uint8)])

        def __call__(self, tokens, return_embeddings, layer_names):
            windows.append(tokens.shape)
            return None, {"blocks.26.mlp.l3": (tokens[:, :, None] == torch.tensor([*b"ACGT"])).to(torch.bfloat16)}

    monkeypatch.setitem(sys.modules, "evo2", SimpleNamespace(Evo2=StandIn))
    long = "T" * 100 + "A" * 8192 + "T" * 100
    pairs = [(long, long[:4000] + "G" + long[4001:]), (long, "C" + long[1:]), ("acg", "ACC")]
    pd.DataFrame(pairs, columns=["ref", "var"]).assign(y=["LOF", "FUNC", "LOF"], score=[1, 2, 3]).to_csv(
        "v.csv", index=False
    )
    outcome = cli("embed", "v.csv", "--model", "evo2_7b", "--reference", "ref", "--sequence", "var", "--target", "y")
    assert "1 variant cannot be seen in the central 8,192 bases" in outcome.err
    assert outcome.err.endswith("widebench run v-embedded.parquet --target target --group group\n")
    data = wb.load("v-embedded.parquet", "target", "group")
    third, variant = 0.333333, [0.999878, 0, 0.000122, 0]
    expected = [[1, 0, 0, 0, *variant], [1, 0, 0, 0, 1, 0, 0, 0], [third, third, third, 0, third, 0.666667, 0, 0]]
    np.testing.assert_array_equal(data.X, np.float32(expected))
    assert data.groups.tolist() == [hashlib.sha256(text.encode()).hexdigest()[:20] for text in (long, long, "ACG")]
    assert windows == [(1, 8192), (1, 3), (1, 8192), (1, 8192), (1, 3)]


def test_a_table_keeps_its_ids_and_targets_to_the_digit_and_nothing_else(cli, monkeypatch):
    model = SimpleNamespace(facts={}, embed=lambda sequences, _: np.float32([[len(s), 0.5] for s in sequences]))
    monkeypatch.setattr(Embedder, "load", lambda _: model)
    Path("t.csv").write_text("Name;Seq;y;leak\n007;MKT;0,123456789012;1\n08;mk;2,5;2\n9;MKT;3,5;3\n")
    outcome = cli("embed", "t.csv", "--sequence", "seq", "--target", "y", "--id-column", "name")
    assert "Found 1 repeat of a sequence" in outcome.err
    data = wb.load("t-embedded.parquet", "target")
    assert (data.X.tolist(), data.y.tolist()) == ([[3, 0.5], [2, 0.5], [3, 0.5]], [0.123456789012, 2.5, 3.5])
    assert data.sample_ids.tolist() == ["007", "08", "9"]


def test_evo2_without_its_package_says_what_it_needs(cli, monkeypatch):
    for module in ("torch", "evo2"):
        monkeypatch.setitem(sys.modules, module, None)
    Path("d.fna").write_text(">a\nACGT\n")
    assert "evo2_7b needs an NVIDIA GPU and the package evo2" in cli("embed", "d.fna", "--model", "evo2_7b").err
