"""widebench embed"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from widebench.cli.common import option


def embed(
    data: Annotated[Path, typer.Argument(help="A FASTA file, or a table with a column of sequences.")],
    sequence: Annotated[str | None, option("C", "The column of sequences. Default: sequence.")] = None,
    reference: Annotated[str | None, option("C", "For variants of DNA: the column of reference sequences.")] = None,
    target: Annotated[str | None, option("C", "The column, or key=value of the FASTA headers, to predict.")] = None,
    group: Annotated[str | None, option("C", "Rows that share this column's value stay together.")] = None,
    id_column: Annotated[str | None, option("C", "The column of ids, by which labels can be joined later.")] = None,
    model: Annotated[
        str | None, option("M", "An ESM-2 model or its folder, or evo2_7b. Default: facebook/esm2_t33_650M_UR50D.")
    ] = None,
    revision: Annotated[
        str | None, option("COMMIT", "Of an ESM-2 model. Default: a pinned one, or its latest.")
    ] = None,
    layer: Annotated[str | None, option("NAME", "Of an Evo2 model. Default: blocks.26.mlp.l3.")] = None,
    device: Annotated[str | None, option("D", "For ESM-2: auto (default), cpu, cuda or cuda:1.")] = None,
    out: Annotated[Path | None, option("FILE", "Default: <name>-embedded.parquet.")] = None,
) -> None:
    """Turn protein or DNA sequences into a table of embeddings."""
    from widebench.data.reading.formats.formats import stem_and_format
    from widebench.datasets.embeddings.esm import DEFAULT_MODEL
    from widebench.report.terminal.printing import Terminal
    from widebench.workflows.curate import embed as workflow

    out = (out or Path(f"{stem_and_format(data)[0]}-embedded.parquet")).expanduser()
    roles = workflow.Roles(sequence, reference, target, group, id_column)
    embedder = workflow.Embedder(model or DEFAULT_MODEL, revision, layer, device)
    columns = workflow.embed(data.expanduser(), out, roles, embedder, terminal := Terminal())
    typer.echo(out)
    options = "--target target" if target else "--labels FILE --target C"
    if "group" in columns:
        options += " --group group"
    terminal.say(f"Its manifest is {workflow.manifest_of(out)}.")
    terminal.say(f"Next: widebench run {shlex.quote(str(out))} {options}")
