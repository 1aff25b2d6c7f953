"""Command-line options, made from an analysis's settings."""

import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
import typer

from kgica_dask.settings import Settings

Command = Callable[..., None]

Expression = Annotated[str, typer.Argument(metavar="EXPRESSION", help="A matrix file or zarr store; local or a URL.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The output folder; local or a URL.")]
IdMap = Annotated[
    str | None, typer.Option(metavar="TABLE", help="Probes or aliases to genes: a table or a GEO platform file.")
]


class RunOptions(msgspec.Struct, kw_only=True):
    """Options of every computing command. None changes a result."""

    workers: Annotated[int | None, msgspec.Meta(description="Threads on this machine. Default: all cores.")] = None
    scheduler: Annotated[
        str | None, msgspec.Meta(description="A Dask scheduler's address or file, or 'processes' for local ones.")
    ] = None
    checkpoints: Annotated[
        str | None, msgspec.Meta(description="Keep finished tasks in this folder, to share them between runs.")
    ] = None
    overwrite: Annotated[bool, msgspec.Meta(description="Replace the result of a different analysis.")] = False
    report: Annotated[bool, msgspec.Meta(description="Write report.html.")] = True
    quiet: Annotated[bool, msgspec.Meta(description="Print errors only.")] = False


def with_options(settings: type[Settings]) -> Callable[[Command], Command]:
    """Give a command an option for each setting and run option.

    The command's last two parameters are `options`, the settings as keywords, and `run`, a RunOptions.
    """
    # An analysis's own settings come before those that it inherits.
    order = [name for base in settings.__mro__ for name in inspect.get_annotations(base)]
    fields = sorted(msgspec.structs.fields(settings), key=lambda field: order.index(field.name))
    run_fields = msgspec.structs.fields(RunOptions)

    def decorate(command: Command) -> Command:
        def wrapper(**given: Any) -> None:
            run = RunOptions(**{field.name: given.pop(field.name) for field in run_fields})
            options = {field.name: _value(field, given.pop(field.name)) for field in fields}
            command(**given, options={name: value for name, value in options.items() if value is not None}, run=run)

        own = list(inspect.signature(command).parameters.values())[:-2]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own] + [*map(_option, [*fields, *run_fields])]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
        return wrapper

    return decorate


def _kinds(annotation: Any) -> list[Any]:
    """The alternatives of a type, without None and constraints."""
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in _kinds(part)]
    return [] if annotation is NoneType else [annotation]


def _option(field: msgspec.structs.FieldInfo) -> inspect.Parameter:
    kinds, default = _kinds(field.type), field.default
    kind, names, metavar = kinds[0], [], None
    if get_origin(kind) is tuple:
        kind, default, metavar = str, ",".join(map(str, default or ())) or None, "A,B,..."
    elif len(kinds) > 1:
        words = [word for each in kinds if get_origin(each) is Literal for word in get_args(each)]
        kind, default, metavar = str, default and str(default), "|".join(["N", *words])
    elif kind is bool and default is False:
        names = [f"--{field.name.replace('_', '-')}"]
    option = typer.Option(*names, help=get_args(field.type)[-1].description, metavar=metavar)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.required else default,
        annotation=Annotated[kind | None, option],
    )


def _value(field: msgspec.structs.FieldInfo, given: Any) -> Any:
    kinds = _kinds(field.type)
    if isinstance(given, str) and get_origin(kinds[0]) is tuple:
        return [part.strip() for part in given.split(",")]
    return int(given) if isinstance(given, str) and int in kinds and given.isdecimal() else given
