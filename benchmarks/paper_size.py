"""Scores, analyses and reports a store as large as TabBench-Bio's: 43 datasets x 28 cells x 20 models x 5 folds.

    python benchmarks/paper_size.py FOLDER

The store (about 2 GB) is written to FOLDER unless it is there. Its predictions are made up, on datasets with the
paper's numbers of rows. Every unit has a fit of its own, which is more than a real run has.
"""

import multiprocessing
import resource
import shutil
import sys
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import widebench as wb
from widebench.data.facts import ClassSize, DatasetFacts
from widebench.protocol.grid import PAPER_FEATURES, PAPER_SAMPLES, grid
from widebench.protocol.splits import Splits
from widebench.store.records import DatasetRecord, FitRecord, ModelRecord, Settings, UnitRecord
from widebench.store.writer import Writer, locked
from widebench.tasks.predictions import Predictions

# Rows, from the paper's Appendix C. It gives no class counts, so the datasets that are not plainly binary get 5.
BINARY = "1545 1231 566 200 51859 5841 546 324 674 438 256 394 152 2694 1954 7255 12300 689 679"
MULTICLASS = "165 3893 214 190 220 383 264 218 306 1450 464"
REGRESSION = "71 5198 274 9562 4200 7341 656 391 327 5014 514 4544 3127"
SHAPES = [(int(n), classes) for rows, classes in ((BINARY, 2), (MULTICLASS, 5), (REGRESSION, 0)) for n in rows.split()]
MODELS = [ModelRecord(f"m{n:02}", f"f{n % 6}", "ranked" if n else "baseline", f"{2000 + n}", {}, {}) for n in range(20)]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
USE_EACH_CONTROL = """async () => {
  const waits = [], {body} = document;
  const until = async (done) => { while (!done()) await new Promise(requestAnimationFrame); return performance.now(); };
  for (const select of document.querySelectorAll("select")) {
    for (const index of [(select.selectedIndex + 1) % select.length, select.selectedIndex]) {
      const before = body.dataset.settings, started = performance.now();
      select.selectedIndex = index;
      select.dispatchEvent(new Event("change", {bubbles: true}));
      const shown = await until(() => body.dataset.settings !== before);
      waits.push([shown - started, await until(() => !body.hasAttribute("aria-busy")) - started]);
    }
  }
  return waits;
}"""


def made_up(truth, classes, skill, rng):
    if not classes:
        return Predictions(truth + rng.normal(size=len(truth)) / (0.5 + skill))
    odds = np.exp(rng.normal(size=(len(truth), classes)) + skill * np.eye(classes)[truth])
    return Predictions(odds.argmax(1), odds / odds.sum(1, keepdims=True))


def fit_record(unit, predictions):
    """One model runs out of memory at full size, so that there is an adaptive view."""
    rows, columns = (
        (2_000 if unit.samples == "full" else unit.samples),
        (30_000 if unit.features == "full" else unit.features),
    )
    if (unit.model, unit.features, unit.samples) == ("m19", "full", "full"):
        return FitRecord(unit.fit, unit.model, rows, columns, reason="out_of_memory", message="made up")
    return FitRecord(unit.fit, unit.model, rows, columns, predictions, fit_seconds=1.5 ** int(unit.model[1:]) / 100)


def write(folder):
    rng = np.random.default_rng(0)
    with locked(folder), closing(Writer(folder, Settings("paper size", 5, 0, None))) as writer:
        for number, (rows, classes) in enumerate(SHAPES):
            name, positions = f"d{number:02}", np.arange(rows)
            truth = positions % classes if classes else rng.normal(size=rows)
            task, labels = "classification" if classes else "regression", list(range(classes))
            partitions = (positions // max(1, classes) % 5)[None]
            sizes = tuple(ClassSize(label, int((truth == label).sum())) for label in labels)
            facts = DatasetFacts(
                digest=name, task=task, samples=rows, features=30_000, modality=f"modality {number % 7}", classes=sizes
            )
            record = DatasetRecord(name, facts, positions, truth, None, Splits(partitions, 1, 0), [])
            units = [
                UnitRecord(name, cell.features, cell.samples, fold, model.name, f"{name} {cell} {fold} {model.name}")
                for cell, fold, model in product(grid(PAPER_FEATURES, PAPER_SAMPLES), range(5), MODELS)
            ]
            writer.start([record], MODELS, units)
            skills = dict(zip((model.name for model in MODELS), np.linspace(0, 1.5, 20) + rng.random(20), strict=True))
            for fold in range(5):
                held_out = truth[record.splits.test(fold)]
                own = [unit for unit in units if unit.fold == fold]
                writer.add([fit_record(unit, made_up(held_out, classes, skills[unit.model], rng)) for unit in own])


def main(folder):
    if not (folder / "run.sqlite").exists():
        writing = multiprocessing.Process(target=write, args=(folder,))  # apart, so that its memory is not counted
        writing.start()
        writing.join()
    started = time.perf_counter()
    analysis = wb.analyze(folder)
    assert len(analysis.leaderboard) == 19
    print(f"the reference cell, scored and analysed: {time.perf_counter() - started:.1f} s")
    assert len(analysis.grid()) == 28 * 19
    print(f"all 28 cells, scored and analysed: {time.perf_counter() - started:.1f} s")
    started = time.perf_counter()
    print(f"Run.scores(), {len(wb.open_run(folder).scores()):,} units: {time.perf_counter() - started:.1f} s")
    started = time.perf_counter()
    page = wb.write_report(folder, folder / "report.html")
    print(f"the report, from the store: {time.perf_counter() - started:.0f} s, {page.stat().st_size / 1e6:.1f} MB")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory {peak / 1e9:.2f} GB; store {(folder / 'run.sqlite').stat().st_size / 1e9:.2f} GB")
    if browser := shutil.which("chromium"):
        time_controls(page, browser)


def time_controls(path, chromium):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("body[data-settings]:not([aria-busy])")
        waits = page.evaluate(USE_EACH_CONTROL)
    for what, own in zip(("text and tables", "all figures"), np.transpose(waits), strict=True):
        print(f"after a control, {what}: median {np.median(own):.0f} ms of {len(own)}, at most {max(own):.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
