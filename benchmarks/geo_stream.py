"""Peak memory and time of cutting a large GEO series matrix down to its 30,000 probes.

    python benchmarks/geo_stream.py [PROBES] [SAMPLES]

A generated matrix (480,000 x 200 by default) is served on loopback. Each side is a whole process: widebench
downloads, verifies, streams and caches it; pandas reads the whole file from disk and then picks the same probes.
The two tables are compared, cell by cell. On two busy cores widebench needed 335 MB and 37 s, and pandas 2,353 MB
and 30 s.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

SERIES = "GSE1001"
PEAK = """
import re
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
WIDEBENCH = f"""
import sys, numpy as np, widebench as wb
np.save(sys.argv[2], wb.load("geo:{SERIES}?probes=30000", target="status").X)
"""
PANDAS = """
import hashlib, sys, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1], sep="\\t", comment="!", index_col=0, na_values="null").dropna()
order = sorted(table.index, key=lambda id: int.from_bytes(hashlib.blake2b(id.encode(), digest_size=8).digest(), "big"))
np.save(sys.argv[2], table.loc[order[:30000]].to_numpy(np.float32).T)
"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def write_matrix(path, probes, samples):
    """Beta values of six digits. One probe in twenty lacks a value."""
    rng = np.random.default_rng(0)
    accessions = "\t".join(f'"GSM{n}"' for n in range(samples))
    labels = "\t".join(f'"status: {"case" if n % 2 else "control"}"' for n in range(samples))
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(f"!Sample_geo_accession\t{accessions}\n!Sample_characteristics_ch1\t{labels}\n".encode())
        file.write(f'!series_matrix_table_begin\n"ID_REF"\t{accessions}\n'.encode())
        for start in range(0, probes, 5000):
            cells = rng.integers(ord("0"), ord("9") + 1, (min(5000, probes - start), samples, 9), np.uint8)
            cells[:, :, :3] = list(b"\t0.")
            for probe, row in enumerate(cells, start):
                values = row.tobytes() if probe % 20 else row[:-1].tobytes() + b"\tnull"
                file.write(b'"cg%08d"%b\n' % (probe, values))
        file.write(b"!series_matrix_table_end\n")


def measure(script, matrix, out, environment):
    """Seconds, and megabytes of peak resident memory (on Linux)."""
    start = time.perf_counter()
    command = [sys.executable, "-c", script + PEAK, matrix, out]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(done.stdout) * 1024 / 1e6


def main(probes=480_000, samples=200):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        matrix = root / f"geo/series/GSE1nnn/{SERIES}/matrix/{SERIES}_series_matrix.txt.gz"
        matrix.parent.mkdir(parents=True)
        write_matrix(matrix, probes, samples)
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=root))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "WIDEBENCH_CACHE": str(root / "cache"),
            "WIDEBENCH_MIRRORS": f"https://ftp.ncbi.nlm.nih.gov=http://127.0.0.1:{server.server_port}",
        }
        print(f"{probes:,} probes x {samples} samples, {matrix.stat().st_size / 1e6:,.0f} MB compressed")
        results = {
            "pandas, whole file": measure(PANDAS, matrix, root / "theirs.npy", environment),
            "widebench": measure(WIDEBENCH, matrix, root / "ours.npy", environment),
            "widebench, from its cache": measure(WIDEBENCH, matrix, root / "again.npy", environment),
        }
        seconds_of_pandas, peak_of_pandas = results["pandas, whole file"]
        for name, (seconds, peak) in results.items():
            ratios = f"{seconds / seconds_of_pandas:.2f} and {peak / peak_of_pandas:.2f} of pandas'"
            print(f"{name:26} {seconds:6.1f} s {peak:6,.0f} MB   {ratios}")
        theirs = np.load(root / "theirs.npy")
        for name in ("ours", "again"):
            np.testing.assert_array_equal(np.load(root / f"{name}.npy"), theirs)
        print("The tables are equal: {} x {:,}.".format(*theirs.shape))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
