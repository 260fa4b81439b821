"""What the plain command does with real tables, given only their outcome: its actions, its questions and its verdict.

python benchmarks/plain_command.py ../shared [--checks-only] [NAME...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

import widebench as wb


def tables(root, names):
    for folder in ("tables", "cohorts", "suite"):
        for about in json.loads((root / folder / "catalog.json").read_text()):
            if about["features"] and (not names or about["id"] in names):
                outcome = {"time": "time", "event": "event"} if about["task"] == "survival" else {"target": "target"}
                yield root / folder / about["file"], outcome, about


def checks(path, outcome, about):
    """Print what is done about the table, and any true feature that is lost or other column that is used."""
    data = wb.load(path, **outcome)
    columns = {name.strip() for name in pq.read_schema(path).names}
    features = columns - set(about["non_feature_columns"])
    lost, extra = features - set(data.feature_names), (columns - features) & set(data.feature_names)
    print(f"{about['id']}: lost {sorted(lost) or 'none'}; used though no feature: {sorted(extra) or 'none'}")
    for finding in wb.check(data, quick=True).findings:
        if finding.action != "note":
            print(f"  {finding.action}: {finding.message.removeprefix(data.name + ': ')}")


def verdict(path, outcome):
    flags = [word for option, column in outcome.items() for word in (f"--{option}", column)]
    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        command = ["widebench", "run", str(path), *flags, "--out", out, "--format", "json"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(f"  exit {done.returncode}: {done.stderr.strip().splitlines()[-1]}")
        return
    (row,) = json.loads(done.stdout)["estimate"]
    score = "withheld" if row["corrected"] is None else "{corrected:.3f} ({low:.3f} to {high:.3f})".format(**row)
    print(f"  {row['model']}: {row['metric']} {score}, in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    root, *rest = sys.argv[1:]
    for path, outcome, about in tables(Path(root), set(rest) - {"--checks-only"}):
        checks(path, outcome, about)
        if "--checks-only" not in rest:
            verdict(path, outcome)
        sys.stdout.flush()
