"""The flags that say how to read a table, made from `ReadOptions`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from widebench.cli.common import list_option, option, split
from widebench.data.options import FLAGS, LIST_OPTIONS

RegistryOption = Annotated[list[str] | None, list_option("PATH,PATH", "Registry files or folders of your own.")]
OfflineOption = Annotated[bool, typer.Option("--offline", help="Download nothing: use what is in the cache.")]

Command = Callable[..., None]


def with_reading_flags(*only: str) -> Callable[[Command], Command]:
    """Return a decorator that puts the reading flags, or `only` some, in the place of the parameter `reading`.

    The command then gets those that were given as one dictionary.
    """
    names = only or tuple(FLAGS)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name))}
            reading = {name: split(value) if FLAGS[name].splits_at_commas else value for name, value in given.items()}
            command(**arguments, reading=reading)

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            replacing = map(_parameter, names) if parameter.name == "reading" else [parameter]
            parameters += [one.replace(kind=one.KEYWORD_ONLY) for one in replacing]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    flag, kind = FLAGS[name], inspect.Parameter.KEYWORD_ONLY
    if flag.metavar is None:
        switch = typer.Option(f"--{name.replace('_', '-')}", help=flag.help)
        return inspect.Parameter(name, kind, default=False, annotation=Annotated[bool, switch])
    if name in LIST_OPTIONS:
        several = Annotated[list[str] | None, list_option(flag.metavar, flag.help)]
        return inspect.Parameter(name, kind, default=None, annotation=several)
    return inspect.Parameter(
        name, kind, default=None, annotation=Annotated[str | None, option(flag.metavar, flag.help)]
    )
