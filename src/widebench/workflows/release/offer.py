"""From a run to an offer: what it adds to a leaderboard, in a folder small enough for a pull request."""

from collections.abc import Iterator
from contextlib import closing
from os import PathLike, fspath
from pathlib import Path

from widebench.analysis.inputs.scored import SCORES_FILE
from widebench.datasets.addresses import public_address
from widebench.errors import UserError, listed
from widebench.models.catalogue import named
from widebench.models.spec import ModelSpec
from widebench.models.user import Model
from widebench.models.user.code import relocated, split_reference
from widebench.report.tables import to_csv
from widebench.store.description import describe
from widebench.store.manifest import write_manifest
from widebench.store.run import Run
from widebench.store.writer import Writer
from widebench.version import __version__
from widebench.workflows.release.export import public_entries, with_public_addresses, write_entries
from widebench.workflows.release.merge import RunLike, as_run, new_folder
from widebench.workflows.run.auto import is_auto
from widebench.workflows.run.defaults import builtin_models
from widebench.workflows.run.study import Study, saved_study

REQUIREMENTS = "requirements.txt"


def offer(run: RunLike, out: str | PathLike[str], *, baseline: str | PathLike[str] = "open") -> Path:
    """Write the results of a run's new datasets, or else of its new models, with all that `review` needs.

    That is the datasets' registry entries or the models' files, and the versions of the models' libraries.
    """
    ours, theirs = with_public_addresses(as_run(run)), as_run(baseline)
    leaderboard = public_address(fspath(baseline))
    for setting in ("folds", "seed"):
        if (wanted := getattr(theirs.settings, setting)) != getattr(ours.settings, setting):
            raise UserError(f"{leaderboard} was run with --{setting} {wanted}. Run again with that.")
    datasets = [name for name in ours.datasets if name not in theirs.datasets]
    newcomers = [] if datasets else [model for model in _saved_models(ours) if model.name not in theirs.models]
    if not (datasets or newcomers):
        raise UserError(
            f"{ours.folder} has no dataset that {leaderboard} lacks, and no such model that is built in or in a "
            "file. Fit one with: widebench run --baseline RELEASE --models FILE.py:NAME"
        )
    constants = [name for name, record in ours.models.items() if record.role == "baseline"]  # which score failed fits
    models = builtin_models(theirs) if datasets else [*constants, *(model.name for model in newcomers)]
    with new_folder(out) as draft:
        with closing(Writer(draft, theirs.settings)) as writer:
            writer.copy_from(ours, datasets or None, theirs.cells(), models)
            writer.keep_only_fits()  # as nothing else can be reviewed
            writer.remove_private_details()
        offered = Run(draft)
        if datasets:
            entries = public_entries(offered, ours.folder)
            if len(entries) < len(datasets):
                raise UserError(
                    f"Each of {listed(datasets)} needs a registry entry, without 'where', so that others can fetch it. "
                    "Write one with 'widebench datasets propose', and run that."
                )
            write_entries(entries, draft)
        for name, code in dict(pair for model in newcomers for pair in _code_of(model)).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(code)
        records = (record for name, record in offered.models.items() if name not in constants)
        versions = sorted({f"{name}=={version}\n" for record in records for name, version in record.versions.items()})
        (draft / REQUIREMENTS).write_bytes("".join(versions).encode())
        (draft / SCORES_FILE).write_bytes(to_csv(offered.scores()).encode())
        references = [relocated(str(model.reference), lambda file: Path(file.name)) for model in newcomers]
        content = {"widebench": __version__, "name": theirs.settings.name, "metric": theirs.settings.metric}
        write_manifest(draft, content | {"samples": True, "run": describe([offered]), "offered": references})
    return Path(out).expanduser()


def _saved_models(run: Run) -> list[ModelSpec]:
    requests = [request for request in (saved_study(run.folder) or Study()).models if not is_auto(request)]
    return [model for model in named(requests) if model.name in run.models]


def _code_of(model: ModelSpec) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of a user's model file, and of those of their own that it imports."""
    if isinstance(base := model.base, Model) and (found := split_reference(base.reference or "")):
        yield found[0].name, (main := found[0].read_bytes())
        yield from ((name, code) for name, code in base.source_files().items() if code != main)  # under a made-up name
