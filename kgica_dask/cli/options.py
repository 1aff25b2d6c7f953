"""Command-line arguments and options, made from an analysis's request."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any, get_origin

import typer
from msgspec import Meta

from kgica_dask.settings import Input, Keyword, Settings, alternatives, choices

Command = Callable[..., None]
Out = Annotated[str, typer.Option(metavar="DIR", help="The output folder; local or a URL.")]


@dataclass(frozen=True, kw_only=True)
class WriteOptions(Settings):
    """Options of every command that writes."""

    overwrite: Annotated[bool, Meta(description="Replace an earlier result of kgica's, edited or not.")] = False
    quiet: Annotated[bool, Meta(description="Print errors only.")] = False
    workers: Annotated[int | None, Meta(description="Threads on this machine. Default: all cores.")] = None


@dataclass(frozen=True, kw_only=True)
class RunOptions(WriteOptions):
    """Options of every computing command. None changes a result."""

    scheduler: Annotated[
        str | None, Meta(description="A Dask scheduler's address or file, or 'processes' for local ones.")
    ] = None
    checkpoints: Annotated[
        str | None, Meta(description="Keep finished tasks in this folder, to share them between runs.")
    ] = None
    report: Annotated[bool, Meta(description="Write report.html.")] = True


def with_options(command: Command, without: Collection[str] = ()) -> Command:
    """Give a command an argument or option for each field of its parameters `request` and `run`."""
    own = dict(inspect.signature(command).parameters)
    request, run = own.pop("request").annotation, own.pop("run").annotation
    inputs, settings = request.keywords(Input), request.keywords(Meta)
    run_options = {name: keyword for name, keyword in run.keywords().items() if name not in settings}
    settings = {name: keyword for name, keyword in settings.items() if name not in without}

    def wrapper(**given: Any) -> None:
        run_values = {name: given.pop(name) for name in run_options}
        values = {name: _input_value(keyword, given.pop(name)) for name, keyword in inputs.items()}
        values |= {name: _setting_value(keyword, given.pop(name)) for name, keyword in settings.items()}
        asked = request.parse({name: value for name, value in values.items() if value is not None})
        command(request=asked, run=run(**run_values), **given)

    parameters = [
        *map(_input_parameter, inputs.values()),
        *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own.values()),
        *map(_setting_parameter, [*settings.values(), *run_options.values()]),
    ]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__name__ = command.__name__
    wrapper.__doc__ = command.__doc__
    return wrapper


def _input_parameter(keyword: Keyword) -> inspect.Parameter:
    mark = keyword.mark
    assert isinstance(mark, Input)
    make = typer.Argument if mark.argument else typer.Option
    kind = list[str] if mark.many else str
    return _parameter(keyword, kind, None, make(metavar=mark.metavar, help=mark.description))


def _setting_parameter(keyword: Keyword) -> inspect.Parameter:
    kinds = alternatives(keyword.annotation)
    kind, default, names, metavar = kinds[0], keyword.default, [], None
    if get_origin(kind) is tuple:
        kind, metavar = list[str], "A,B,..."
        default = [",".join(map(str, default))] if default else None
    elif len(kinds) > 1:
        kind, metavar = str, "|".join(["N", *choices(keyword.annotation)])
        default = default and str(default)
    elif kind is bool and default is False:
        names = [f"--{keyword.name.replace('_', '-')}"]
    return _parameter(keyword, kind, default, typer.Option(*names, help=keyword.mark.description, metavar=metavar))


def _parameter(keyword: Keyword, kind: Any, default: Any, option: Any) -> inspect.Parameter:
    return inspect.Parameter(
        keyword.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if keyword.required else default,
        annotation=Annotated[kind | None, option],
    )


def _input_value(keyword: Keyword, given: Any) -> Any:
    """One argument stands for itself, as it would in Python. In a list, Python takes a bare word for a gene."""
    from kgica_dask.storage.sources import as_argument

    if not isinstance(given, list):
        return given
    is_argument = isinstance(keyword.mark, Input) and keyword.mark.argument
    return given[0] if is_argument and len(given) == 1 else [*map(as_argument, given)]


def _setting_value(keyword: Keyword, given: Any) -> Any:
    """A list is an option that was repeated, or that holds commas."""
    if isinstance(given, list):
        return [part.strip() for text in given for part in text.split(",")]
    is_number = isinstance(given, str) and given.isdecimal() and int in alternatives(keyword.annotation)
    return int(given) if is_number else given
