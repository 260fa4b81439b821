"""The names that programs can rely on: those that exist, and that the manual shows.

Pin them at each release: python tests/compatibility/surface.py
"""

import inspect
import io
import json
import re
import tempfile
from collections import defaultdict
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path

import typer

import widebench as wb
from widebench.analysis.result import TABLES
from widebench.cli.app import app
from widebench.datasets.registry.entry import Entry
from widebench.engine.cluster.connecting import Cluster, JobPool
from widebench.frozen.card import Card
from widebench.models.catalogue import BUILTIN, OTHER_NAMES, SETS
from widebench.workflows.run.study import DatasetSpec, Study

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PINNED = HERE / "surface.txt"
STORED = HERE / "format-1"
RUN, DATA = str(STORED / "run"), [str(STORED / "classes.csv"), "--target", "y"]
ABOUT_THE_MODELS = ["--reference", "hungry", "--model-info", "models.csv"]
MODEL_INFO = """model,method,variant,released
linear,one,default,2001
knn,one,tuned,2002
margins,two,default,2003
hungry,,,2004
"""
SHOWN = ",".join(name.replace("_", "-") for name in TABLES if name != "try_first")  # which needs many datasets
MANY = "dataset,fold,a,b\n" + "".join(f"d{n // 3},{n % 3},0.{70 + n},0.{60 + 2 * n}\n" for n in range(18))
JSON_COMMANDS = {
    "analyze": ["analyze", RUN, "--adds", "knn", "--show", SHOWN, *ABOUT_THE_MODELS],
    "analyze --show try-first": ["analyze", "many.csv", "--metric", "auroc", "--show", "try-first"],
    "check": ["check", *DATA, "--jobs", "1"],
    "datasets list": ["datasets", "list"],
    "models": ["models"],
    "run --dry-run": ["run", *DATA, "--models", "knn", "--dry-run"],
    "status": ["status", RUN],
    "signature": ["signature", "panels"],
    "signature --all": ["signature", "panels", "--all"],
    "validate": ["validate", "model.wb", DATA[0], "--keep-trained"],
    "verify": ["verify", str(STORED / "release")],
}


def commands(command=None, name="widebench"):
    command = command or typer.main.get_command(app)
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")


def flags():
    for name, command in commands():
        yield from ((name, word) for word in getattr(command, "commands", ()))
        yield from ((name, flag) for option in command.params for flag in option.opts if flag.startswith("-"))


def arguments():
    """One that can be given by position has its place, as in "target#1"."""
    yield from (("wb", name) for name in wb.__all__)
    called = {name: getattr(wb, name) for name in set(wb.__all__) - {"Analysis", "FrozenModel", "Run", "UserError"}}
    for owner in (wb.Analysis, wb.FrozenModel, wb.Run):
        methods = inspect.getmembers(owner, inspect.isfunction)
        called |= {f"{owner.__name__}.{name}": method for name, method in methods if not name.startswith("_")}
    for name, function in called.items():
        for place, one in enumerate(inspect.signature(function).parameters.values()):
            yield f"wb.{name}()", f"{one.name}#{place}" if one.kind == one.POSITIONAL_OR_KEYWORD else one.name


def members():
    """Those that docs/python.md lists."""
    data = wb.load(STORED / "classes.csv", "y")
    objects = {"Dataset": data, "Run": wb.open_run(RUN), "Analysis": wb.analyze(RUN), "FrozenModel": wb.FrozenModel}
    objects |= {"check": wb.check(data, quick=True), "verify": wb.verify(STORED / "release")}
    objects["load_new"] = wb.load_new(STORED / "classes.csv", data)
    page = (ROOT / "docs/python.md").read_text("utf-8").partition("| Object | Members |")[2]
    for name, listed in re.findall(r"^\| (?:What )?`(\w+)`[ \w]*\| (.*) \|$", page, re.M):
        for member in re.findall(r"`(\w+)(?:\(\w*\))?`", re.sub(r"\(each with .*?\)", "", listed)):
            getattr(objects[name], member)
            yield f"member {name}", member
    for table in ("scores", "predictions", "units"):
        yield from ((f"column Run.{table}", column) for column in getattr(objects["Run"], table)())


def names():
    files = {"study": Study, "dataset": DatasetSpec, "cluster": Cluster, "jobs": JobPool, "entry": Entry}
    yield from ((f"key {name}", key) for name, model in files.items() for key in model.model_fields)
    yield from (("member Card", name) for name in Card.model_fields)
    yield from (("model", name) for name in (*BUILTIN, *OTHER_NAMES, *SETS))


def keys_within(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield path, key
            yield from keys_within(inner, f"{path}.{key}")
    for inner in value if isinstance(value, list) else ():
        yield from keys_within(inner, path)


def json_keys():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("models.csv").write_text(MODEL_INFO)
        Path("many.csv").write_text(MANY)
        panels = {"select": 3, "folds": 2, "repeats": 1, "out": "panels", "progress": False}
        wb.freeze(wb.benchmark(wb.load(DATA[0], "y"), "ridge-cv", **panels), "model.wb")
        for name, words in JSON_COMMANDS.items():
            with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
                app([*words, "--format", "json"])
            yield from keys_within(json.loads(printed.getvalue()), f"json {name}")
        manifest = json.loads((wb.export(RUN, "release") / "manifest.json").read_bytes())
    yield from (("json manifest", key) for key in manifest)


def present():
    """Return each name with its owner, such as ("widebench run", "--folds")."""
    return {pair for part in (flags, arguments, members, names, json_keys) for pair in part()}


def documented(pairs, root=ROOT):
    """Return those whose name stands in a piece of code in the manual. A flag may be spelt there as an argument."""
    manual = "".join(page.read_text("utf-8") for page in (root / "README.md", *(root / "docs").glob("*.md")))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))

    def plain(name):
        return name.partition("#")[0].lstrip("-").replace("-", "_")

    shown = set(map(plain, re.findall(r"[\w-]+(?:\.\d+)?", code)))
    return {(owner, name) for owner, name in pairs if plain(name) in shown}


def pinned():
    lines = (line.split(": ") for line in PINNED.read_text("utf-8").splitlines())
    return {(owner, name) for owner, listed in lines for name in listed.split()}


def pin(pairs):
    by_owner = defaultdict(list)
    for owner, name in sorted(pairs):
        by_owner[owner].append(name)
    PINNED.write_text("".join(f"{owner}: {' '.join(listed)}\n" for owner, listed in by_owner.items()), "utf-8")


if __name__ == "__main__":
    pin(pinned() | documented(present()))
