"""Made-up stand-ins for the files that the manual's examples name."""

import gzip
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from support import cohort, long_errors

ROOT = Path(__file__).parents[2]


def write_files(folder):
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    runpy.run_path(str(folder / "make_cohort.py"))
    pd.read_csv(folder / "cohort.csv").drop(columns="response").head().to_csv(folder / "new.csv", index=False)
    rng = np.random.default_rng(0)
    cohort(140, 30).to_csv(folder / "a.csv", index=False)
    cohort(140, 30, seed=1).to_parquet(folder / "b.parquet")

    ids, labels = [f"03-{n // 2}{'AB'[n % 2]}" for n in range(60)], ["GC", "HE"] * 30
    counts = pd.DataFrame(rng.poisson(20, (30, 60)), [f"gene{n}" for n in range(30)], ids).rename_axis("gene")
    counts.to_csv(folder / "counts.tsv", sep="\t")
    samples = pd.DataFrame({"sample": ids, "diagnosis": labels, "response": labels, "type": ["QC", *["tissue"] * 59]})
    samples.to_csv(folder / "samples.csv", index=False)
    samples.to_excel(folder / "samples.xlsx", index=False)
    counts.T.assign(Class=["QC", *labels[1:]]).to_excel(folder / "metabolites.xlsx", index=False)

    accessions = [f"GSM{n}" for n in range(60)]
    described = [("geo_accession", accessions), ("characteristics_ch1", [f"Tissue: {label}" for label in labels])]
    described += [("characteristics_ch1", [f"Individual: {one}" for one in ids])]
    lines = ['!Series_title\t"Made up"', *("\t".join([f"!Sample_{key}", *values]) for key, values in described)]
    matrix = counts.set_axis(accessions, axis=1).rename_axis("ID_REF").to_csv(sep="\t")
    text = "\n".join([*lines, "!series_matrix_table_begin", f"{matrix}!series_matrix_table_end\n"])
    (folder / "GSE14520-GPL571_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))

    cores = ["c1ccccc1", "c1ccncc1", "c1ccoc1", "c1ccsc1", "C1CCOC1", "C1CCNC1", "C1CCCCC1", "C1CC1"]
    rings = [core + side for core in cores for side in ("C", "O", "N", "F", "Cl", "CO")]
    pd.DataFrame({"structure": rings, "pKi": rng.normal(size=len(rings))}).to_csv(folder / "assay.csv", index=False)

    errors = long_errors(rng.random((6, 3, 5)))
    errors.to_csv(folder / "results.csv", index=False)
    errors.rename(columns={"model": "algo", "error": "quality"}).to_csv(folder / "scores.tsv", sep="\t", index=False)
