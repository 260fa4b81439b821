"""Small replies in each host's form, made from a known table. Each function serves them and returns that table."""

import bz2
import gzip
import hashlib
import io
import tarfile
import zipfile
import zlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from hosts import as_bytes, md5, sha256

OPENML = "https://www.openml.org/api/v1/json/data"
GDC = "https://api.gdc.cancer.gov"
MGNIFY = "https://www.ebi.ac.uk/metagenomics/api/v2/studies"
CHEMBL = "https://www.ebi.ac.uk/chembl/api/data"
METAML = "https://raw.githubusercontent.com/segatalab/metaml/master/data/marker_presence.txt.bz2"
RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "C1CCCC1", "c1ccsc1", "c1ccoc1", "C1CCNCC1", "C1CCOCC1", "C1CC1", "C1CCC1"]


@dataclass
class Known:
    X: object
    y: list
    groups: list | None = None
    pins: dict = field(default_factory=dict)  # the source's settings that pin these bytes in place of the real ones


def values(rows, columns, seed=None):
    return np.random.default_rng(seed or rows).random((rows, columns)).round(4)


def targets(task, rows, labels=("a", "b")):
    return [labels[row % len(labels)] if task == "classification" else row * 1.5 + 0.25 for row in range(rows)]


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def openml(host, id, target, task):
    X, y = values(30, 4, seed=int(id)), targets(task, 30)
    kind = "{a,b}" if task == "classification" else "NUMERIC"
    header = ["@relation r", "@attribute ID_REF numeric", *(f"@attribute 'g {n}' real" for n in range(4))]
    arff = "\n".join([*header, f"@attribute {target} {kind}", "@data\n"])
    arff += lines(([7 * row % 30, *X[row], y[row]] for row in range(30)), ",")
    url = f"https://api.openml.org/data/v1/download/{id}/table.arff"
    about = {"name": "table", "version": "1", "status": "active", "url": url, "md5_checksum": md5(arff)}
    columns = [
        {"index": str(at), "name": name, "is_ignore": "false", "is_row_identifier": str(at == 0).lower()}
        | {"data_type": "nominal" if name == target and task == "classification" else "numeric"}
        for at, name in enumerate(["ID_REF", *(f"g {n}" for n in range(4)), target])
    ]
    host.routes[f"{OPENML}/{id}"] = {"data_set_description": about | {"default_target_attribute": target}}
    host.routes[f"{OPENML}/features/{id}"] = {"data_features": {"feature": columns}}
    host.routes[url] = arff
    return Known(X, y)


def star_counts(tpm):
    header = ["gene_id", "gene_name", "gene_type", "unstranded", "tpm_unstranded", "fpkm_unstranded"]
    summary = [[name, "", "", 5, "", ""] for name in ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")]
    genes = ["ENSG01.1", "ENSG02.5", "ENSG02.5_PAR_Y"]
    rows = [[gene, "G", "protein_coding", 9, value, 0.5] for gene, value in zip(genes, tpm, strict=True)]
    return "# gene-model: GENCODE v36\n" + lines([header, *summary, *rows])


def tar_gz(files):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            tar.addfile(member, io.BytesIO(as_bytes(content)))
    return archive.getvalue()


def gdc(host, project, ids, contents=None):
    """Every two files are one patient's, and the first two one sample's."""
    X = values(len(ids), 3)
    kinds = targets("classification", len(ids), ("Primary Tumor", "Metastatic", "Solid Tissue Normal"))
    patients = [f"{project}-{row // 2}" for row in range(len(ids))]
    host.projects, host.files = getattr(host, "projects", {}), getattr(host, "files", {})
    host.files |= dict(zip(ids, contents or map(star_counts, X), strict=True))
    host.projects[project] = [
        {"id": id, "file_id": id, "md5sum": md5(host.files[id]), "data_release": "32.0 - 45.0"}
        | {"cases": [{"submitter_id": patient, "samples": [{"sample_type": kind, "submitter_id": f"s{row or 1}"}]}]}
        for row, (id, patient, kind) in enumerate(zip(ids, patients, kinds, strict=True))
    ]

    def search(asked):
        tests = {test["content"]["field"]: test["content"]["value"][0] for test in asked.body["filters"]["content"]}
        hits = sorted(host.projects.get(tests["cases.project.project_id"], []), key=lambda hit: hit["id"])
        page = hits[asked.body["from"] :][: asked.body["size"]]
        return {"data": {"hits": page, "pagination": {"count": len(page), "total": len(hits)}}}

    def data(asked):
        wanted = asked.body["ids"]
        files = {f"{id}/counts.tsv": host.files[id] for id in reversed(wanted)}
        return host.files[wanted[0]] if len(wanted) == 1 else tar_gz({"MANIFEST.txt": "id\n"} | files)

    host.routes |= {f"{GDC}/files": search, f"{GDC}/data": data}
    return Known(X, ["Normal" if "Normal" in kind else "Tumor" for kind in kinds], patients)


def geo_folder(series):
    return f"https://ftp.ncbi.nlm.nih.gov/geo/series/{series[:-3]}nnn/{series}"


def geo_listing(host, series, files):
    links = [f"/geo/series/{series[:-3]}nnn/{series}/", *files, "https://www.hhs.gov/policy/index.html"]
    page = "".join(f'<a href="{link}">{link}</a>\n' for link in links)
    host.routes[f"{geo_folder(series)}/matrix/"] = f"<!DOCTYPE HTML>\n<html><body><pre>{page}</pre></body></html>"
    host.routes |= {f"{geo_folder(series)}/matrix/{name}": content for name, content in files.items()}


def series_matrix(accessions, titles, characteristics, probes, X):
    def quoted(key, cells):
        return [key, *(f'"{cell}"' for cell in cells)]

    rows = [quoted("!Series_title", ["A series"]), quoted("!Series_platform_id", ["GPL13534"])]
    rows += [quoted("!Sample_title", titles), quoted("!Sample_geo_accession", accessions)]
    rows += [
        quoted("!Sample_characteristics_ch1", [f"{k}: {v}" for v in cells]) for k, cells in characteristics.items()
    ]
    rows += [["!series_matrix_table_begin"], quoted('"ID_REF"', accessions)]
    rows += [[f'"{probe}"', *("null" if np.isnan(v) else v for v in X[:, at])] for at, probe in enumerate(probes)]
    return gzip.compress(lines([*rows, ["!series_matrix_table_end"]]).encode())


def by_hash(probes):
    def number(probe):
        return int.from_bytes(hashlib.blake2b(probe.encode("utf-8"), digest_size=8).digest(), "big")

    return sorted(probes, key=number)


def geo_matrix(host, series, target, written, meant, group=None, supplement=None):
    """Probe 0 lacks a value, and so goes. Probe 1 lacks one only in the last sample, which has no label."""
    count = len(written) + 1
    X, probes = values(count, 12), [f"cg{n:08}" for n in range(12)]
    X[3, 0] = X[-1, 1] = np.nan
    accessions = [f"GSM{100 + row}" for row in range(count)]
    chips = [f"20{row // 4}" for row in range(count)]
    names = [f"{chip}_R0{row % 4}C01" for row, chip in enumerate(chips)]
    about = {"tissue": ["blood"] * count, target: [*written, "NA"], "plate": chips}
    matrix = series_matrix(accessions, [f"{name}: DNA" for name in names], about, [] if supplement else probes, X)
    geo_listing(host, series, {f"{series}_series_matrix.txt.gz": matrix})
    rows = list(range(count - 1))
    if supplement:
        rows = rows[:1:-1]  # in another order, and without two of the samples
        header = ["", *(column for row in rows for column in (names[row], f"{names[row]}_Detection_Pval"))]
        table = [[probe, *(cell for row in rows for cell in (X[row, at], 1e-9))] for at, probe in enumerate(probes)]
        text = lines([header, *table], ",").replace("nan", "NA")
        host.routes[f"{geo_folder(series)}/suppl/{supplement}"] = gzip.compress(text.encode())
    groups = {None: None, "geo_accession": accessions, "plate": chips, "title": chips}[group]
    columns = [probes.index(probe) for probe in by_hash(probes[1:])]
    return Known(X[np.ix_(rows, columns)], [meant[row] for row in rows], groups and [groups[row] for row in rows])


def soft_sample(accession, platform, characteristics, table):
    about = [f"^SAMPLE = {accession}", f"!Sample_title = t{accession}"]
    about += [
        *(f"!Sample_characteristics_ch1 = {text}" for text in characteristics),
        f"!Sample_platform_id = {platform}",
    ]
    about += ["!Sample_characteristics_ch2 = subtype: reference", "#ID_REF = ", "#SPOT = ", "#VALUE = log ratio"]
    rows = [["ID_REF", "SPOT", "VALUE"], *([probe, 7, value] for probe, value in table)]
    return "\n".join([*about, "!sample_table_begin", lines(rows) + "!sample_table_end\n"])


def serve_soft(host, series, samples):
    start = f"^SERIES = {series}\n^PLATFORM = GPL1\n!platform_table_begin\nID\n1\n!platform_table_end\n"
    host.routes[f"{geo_folder(series)}/soft/{series}_family.soft.gz"] = gzip.compress(
        (start + "".join(samples)).encode()
    )


def geo_soft(host, series, platform, target):
    X, y = values(24, 3), targets("classification", 24, ("LumA", "Her2: enriched"))
    X[5, 1] = np.nan
    cells = [
        [("9", row[0]), ("9", 99), ("3", "bad" if np.isnan(row[1]) else row[1]), ("4", ""), ("5", row[2])] for row in X
    ]
    samples = [soft_sample(f"GSM{n}", platform, [f"{target.title()}:  {y[n]} "], cells[n]) for n in range(24)]
    samples.insert(2, soft_sample("GSM90", "GPL885", [f"{target}: LumA"], [("1", 0.5)]))
    samples.insert(7, soft_sample("GSM91", platform, ["age: 50"], [("9", 1), ("3", 1), ("4", 1), ("5", 1)]))
    serve_soft(host, series, samples)
    return Known(X, y)


def paged(items):
    def page(asked):
        size = int(asked.query["page_size"])
        return {"count": len(items), "items": items[(int(asked.query["page"]) - 1) * size :][:size]}

    return page


def mgnify_records(study, sample_of, metadata_of):
    """`metadata_of` is by SRS accession. The API knows each sample by another."""
    date = {"updated_at": "2025-07-29T11:32:53.831Z"}
    brief = {
        srs: {"accession": f"SAMN{srs[3:]}", "ena_accessions": [f"SAMN{srs[3:]}", srs], "sample_title": None}
        | {"biome": None, **date}
        for srs in metadata_of
    }
    instrument = {"experiment_type": "Metagenomic", "instrument_model": None, "instrument_platform": None}
    analyses = [
        {"accession": f"MGYA{n:08}", "study_accession": study, "experiment_type": "Metagenomic", "sample": brief[srs]}
        | {"run": None if "ERZ" in run else {"accession": run, **instrument}, "pipeline_version": "V4.1"}
        | {"assembly": {"accession": run, **date} if "ERZ" in run else None}
        for n, (run, srs) in enumerate(sample_of.items())
    ]
    return analyses, [brief[srs] | {"metadata": metadata} for srs, metadata in metadata_of.items()]


def serve_mgnify(host, study, sample_of, metadata_of, tables):
    folder = f"https://ftp.ebi.ac.uk/pub/databases/metagenomics/mgnify_results/{study}"
    about = {
        "download_type": "Functional analysis",
        "file_type": "tsv",
        "short_description": "",
        "long_description": "",
    }
    downloads = [{"alias": name, "url": f"{folder}/{name}", **about} for name in ["S_GO_abundances_v4.1.tsv", *tables]]
    analyses, samples = mgnify_records(study, sample_of, metadata_of)
    described = {"accession": study, "title": "A study", "ena_accessions": [], "biome": None, "metadata": {}}
    host.routes[f"{MGNIFY}/{study}"] = described | {"downloads": downloads, "updated_at": "2025-07-29T11:32:54.168Z"}
    host.routes |= {f"{MGNIFY}/{study}/analyses/": paged(analyses), f"{MGNIFY}/{study}/samples/": paged(samples)}
    host.routes |= {f"{folder}/{name}": table for name, table in tables.items()}


def mgnify(host, study, key, samples):
    """A run or an assembly for each sample, last first. The first sample has no label, and the second a rare one."""
    labels = ["", "rare", *targets("classification", len(samples) - 2, (" Male", "female", "male", "FEMALE"))]
    runs = [f"{'ERZ' if n % 5 == 0 else 'SRR'}{n}" for n in range(len(samples))]
    counts = np.random.default_rng(0).integers(0, 10**6, (len(samples), 4))
    rows = [[f"IPR00000{n}", "A domain, type #1", *counts[::-1, n]] for n in range(4)]
    metadata = {srs: {key: label, "lat": ""} for srs, label in zip(samples, labels, strict=True)}
    tables = {"S_IPR_abundances_v4.1.tsv": lines([["IPR", "description", *runs[::-1]], *rows])}
    serve_mgnify(host, study, dict(zip(runs, samples, strict=True)), metadata, tables)
    return Known(np.log(1 + counts[:1:-1]), [label.strip().lower() for label in labels[:1:-1]], samples[:1:-1])


def metaml(host):
    """The tables of the paper's version and the corrected one."""
    cohorts = ["hmp"] * 10 + ["Quin_gut_liver_cirrhosis"] * 24 + ["t2d"] * 16
    diseases = ["nd"] * 5 + ["n_relative"] * 5 + ["cirrhosis", "n"] * 12 + ["n"] * 6 + ["t2d"] * 10
    X = np.random.default_rng(0).integers(0, 2, (50, 6))
    X[:, 1] = np.arange(50) >= 45  # in exactly 10% of the file, though in no sample that is used
    X[:, 2] = np.isin(np.arange(50), (10, 11, 12, 13))  # in 8% of the file, and 17% of the cohort
    subjects = [f"p{n}" for n in range(50)]
    rows = [["dataset_name", *cohorts], ["sampleID", *range(50)], ["subjectID", *subjects]]
    rows += [["bodysite", *["skin"] * 10, *["stool"] * 40], ["disease", *diseases]]
    rows += [["GeneID:1", *X[:, 0]], *[[f"gi|{n}|ref|NC_1|:1-9", *X[:, n]] for n in range(6)], ["GeneID:2", *X[:, 0]]]
    host.routes[METAML] = bz2.compress(lines(rows).encode())
    y = ["cirrhosis" if disease == "cirrhosis" else "healthy" for disease in diseases]
    return Known(X[:40, [0, 1, 3, 4, 5]], y[:40]), Known(X[10:34], y[10:34], subjects[10:34])


def molecules(task):
    """SMILES, their targets, and the table that they make."""
    from rdkit import Chem
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    smiles = [side + ring for ring in RINGS for side in ("C", "CC", "OC")]
    y = targets(task, 30, (0, 1))
    order = sorted(range(30), key=lambda at: Chem.CanonSmiles(smiles[at]))
    X = [GetMorganGenerator(2, fpSize=2048).GetFingerprintAsNumPy(Chem.MolFromSmiles(smiles[at])) for at in order]
    groups = [f"scaffold {Chem.CanonSmiles(RINGS[at // 3])}" for at in order]
    return smiles, y, Known(X, [y[at] for at in order], groups)


def tdc(host, url, task):
    smiles, y, known = molecules(task)
    rows = [[f'"Drug {n}"', f'"{text}.[Cl-]"', y[n]] for n, text in enumerate(smiles)]
    host.routes[url] = lines([["Drug_ID", "Drug", "Y"], *rows])
    known.pins = {"sha256": sha256(host.routes[url])}
    return known


def serve_chembl(host, activities, release):
    def page(asked):
        offset, limit = int(asked.query["offset"]), int(asked.query["limit"])
        return {"activities": activities[offset:][:limit], "page_meta": {"total_count": len(activities)}}

    host.routes |= {f"{CHEMBL}/status.json": {"chembl_db_version": release}, f"{CHEMBL}/activity.json": page}


def chembl(host, release="ChEMBL_37"):
    smiles, y, known = molecules("regression")
    exact = {"standard_relation": "=", "data_validity_comment": None}
    records = [exact | {"canonical_smiles": text, "pchembl_value": str(y[n])} for n, text in enumerate(smiles)]
    records += [records[1] | {"pchembl_value": value} for value in ("0.10", "99")]  # whose median is the first value
    spoilt = [
        {"standard_relation": ">"},
        {"data_validity_comment": "Outside typical range"},
        {"canonical_smiles": None},
    ]
    records += [records[0] | {"pchembl_value": "9.9"} | fault for fault in spoilt]
    serve_chembl(host, [record | {"activity_id": 1000 - n} for n, record in enumerate(records)], release)
    return known


def crop_panel(host, genotypes_url, traits_url, trait):
    X = np.random.default_rng(0).integers(-1, 2, (23, 5))
    y = targets("regression", 23)
    names = [f"{7 * n % 23:03}" for n in range(23)]
    genotypes = [["ID", *(f"m{n}" for n in range(5))], *([name, *X[n]] for n, name in enumerate(names))]
    traits = [[name, 1, "NA" if n == 4 else y[n]] for n, name in enumerate(names[:-1])]
    host.routes[genotypes_url] = lines(genotypes, ",")
    host.routes[traits_url] = lines([["ID", "other", trait], *sorted(traits), ["stranger", 1, 5]], ",")
    urls = {"genotypes": genotypes_url, "traits": traits_url}
    pins = {key: {"file": url.split("/")[-2], "md5": md5(host.routes[url])} for key, url in urls.items()}
    rows = [n for n in range(22) if n != 4]
    return Known(X[rows], [y[n] for n in rows], pins=pins)


def fusionai(host, url, padding=b""):
    X, y = values(30, 6), targets("classification", 30, (1, 0))
    X[1, :3] = X[0, :3]  # the same first partner
    X[25, 3:] = X[1, 3:]  # the same second partner, across the authors' own split
    X[7, 3:] = X[6, :3]  # the first partner of one is the second of another
    files, parts = {"other_model.csv": padding}, []
    for part, rows in (("train", slice(0, 20)), ("test", slice(20, 30))):
        own = {
            "partner1": (f"nt_{part}_seq1.csv", lines(X[rows, :3], ",")),
            "partner2": (f"nt_{part}_seq2.csv", lines(X[rows, 3:], ",")),
            "target": (f"fusionai_{part}_target.csv", lines([label] for label in y[rows])),
        }
        files |= dict(own.values())
        pin = {name: {"bytes": len(text), "crc32": f"{zlib.crc32(text.encode()):08x}"} for name, text in own.values()}
        parts.append({key: {"file": name, **pin[name]} for key, (name, _) in own.items()})
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(f"embeddings/{name}", content)
    host.routes[url] = archive.getvalue()
    groups = [str({1: 0, 25: 0, 7: 6}.get(row, row)) for row in range(30)]
    return Known(X, y, groups, {"bytes": len(host.routes[url]), "parts": parts})


def embedding_table(host, url, target, group, task):
    X, y, groups = values(30, 4), targets(task, 30), [row // 3 for row in range(30)]
    table = pd.DataFrame(X.astype(np.float32)).add_prefix("embedding_").assign(**{target: y, group: groups})
    host.routes[url] = table.to_parquet(index=False)
    return Known(X, y, groups, {"sha256": sha256(host.routes[url])})


def assert_built(data, known):
    np.testing.assert_allclose(data.X, np.array(known.X, np.float32), rtol=1e-7)
    assert data.y.tolist() == known.y
    if known.groups is None:
        assert data.groups is None
    else:
        assert pd.factorize(data.groups)[0].tolist() == pd.factorize(np.array(known.groups))[0].tolist()
