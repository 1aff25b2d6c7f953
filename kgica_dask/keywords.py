"""Public functions, whose keywords are the fields of their request."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from types import NoneType
from typing import Annotated, Any, ForwardRef, Literal, Union, cast, get_args, get_origin

from kgica_dask.errors import InputError
from kgica_dask.settings import Keyword, Settings


def keywords_of[**Keywords, Asked: Settings, Answer](
    request: Callable[Keywords, Asked],
) -> Callable[[Callable[[Asked], Answer]], Callable[Keywords, Answer]]:
    """Make a function of one request take the request's fields, for callers, `help()` and type checkers alike.

    The docstring gains its Parameters section, before Returns.
    """
    kind = cast(type[Asked], request)
    keywords = sorted(kind.keywords().values(), key=lambda keyword: not keyword.positional)
    places = [keyword.name for keyword in keywords if keyword.positional]

    def decorate(function: Callable[[Asked], Answer]) -> Callable[Keywords, Answer]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__"))
        def public(*args: Keywords.args, **kwargs: Keywords.kwargs) -> Answer:
            placed = dict(zip(places, args, strict=False))
            if len(args) > len(places) or placed.keys() & kwargs.keys():
                raise InputError(f"{function.__name__} takes {', '.join(places)} once each, and the rest by keyword.")
            return function(kind.parse(placed | kwargs))

        returned = inspect.signature(function).return_annotation
        signature = inspect.Signature([*map(_parameter, keywords)], return_annotation=returned)
        public.__signature__ = signature  # type: ignore[attr-defined]
        public.__doc__ = _with_parameters(inspect.getdoc(function) or "", keywords)
        return public

    return decorate


@dataclass(frozen=True)
class _Shown:
    """An annotation that prints as a person would write it."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _parameter(keyword: Keyword) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if keyword.positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if keyword.required else keyword.default
    return inspect.Parameter(keyword.name, kind, default=default, annotation=_Shown(_type_name(keyword.annotation)))


def _with_parameters(docstring: str, keywords: list[Keyword]) -> str:
    lines = ["Parameters", "----------"]
    for keyword in keywords:
        default = "" if keyword.required else f", default {keyword.default!r}"
        lines.append(f"{keyword.name} : {_type_name(keyword.annotation)}{default}")
        lines += textwrap.wrap(keyword.mark.description or "", 116, initial_indent="    ", subsequent_indent="    ")
    summary, heading, rest = docstring.partition("Returns\n-------")
    return "\n\n".join([summary.rstrip(), "\n".join(lines), heading + rest])


def _type_name(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(parts[0])
    if origin is Union:
        return " | ".join(map(_type_name, parts))
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin is not None:
        return f"{origin.__name__}[{_type_name(parts[0])}]"
    if isinstance(annotation, ForwardRef):
        return annotation.__forward_arg__
    return "None" if annotation is NoneType else str(annotation.__name__)
