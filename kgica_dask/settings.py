"""Inputs and settings are declared once: a field is a Python keyword, a command-line option and a TOML key.

Modules that declare them import nothing heavy, because `kgica --help` reads them all.
"""

import inspect
import os
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from kgica_dask import wording
from kgica_dask.errors import InputError

if TYPE_CHECKING:
    from kgica_dask.execution.graph import Execution


@dataclass(frozen=True)
class Input:
    """Marks a field as data: a file, or in Python an object too. Provenance records the hash of its content."""

    description: str
    metavar: str
    argument: bool = False
    """On the command line it has a place and no option."""
    many: bool = False
    """On the command line it may be given several times."""


@dataclass(frozen=True)
class Control:
    """Marks a field that says how to run or where to write, and so cannot change a result."""

    description: str


@dataclass(frozen=True)
class Keyword:
    """One declared field. Its mark is Meta for a setting."""

    name: str
    annotation: Any
    mark: Input | Control | Meta
    default: Any
    positional: bool

    @property
    def required(self) -> bool:
        return self.default is MISSING


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without None and constraints."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in alternatives(part)]
    return [] if annotation is NoneType else [annotation]


def choices(annotation: Any) -> list[str]:
    """The words that an annotation allows."""
    return [word for kind in alternatives(annotation) if get_origin(kind) is Literal for word in get_args(kind)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of all settings."""

    seed: Annotated[int, Meta(ge=0, description="Root of every random stream.")] = 0

    def __init_subclass__(cls) -> None:
        for name, annotation in inspect.get_annotations(cls).items():
            if alternatives(annotation) == [bool]:
                wording.FLAGS.add(name)
            wording.CHOICES.setdefault(name, set()).update(choices(annotation))

    @classmethod
    def keywords(cls, mark: Any = object) -> dict[str, Keyword]:
        """The fields with this kind of mark. A class's own come before those that it inherits."""
        order = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
        found = {}
        for field in sorted(fields(cls), key=lambda field: order.index(field.name)):
            own_mark = get_args(field.type)[-1]
            if isinstance(own_mark, mark):
                found[field.name] = Keyword(field.name, field.type, own_mark, field.default, not field.kw_only)
        return found

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check names, types and ranges. Inputs are checked when they are read."""
        keywords = cls.keywords()
        for name in given:
            if name not in keywords:
                hints = get_close_matches(name, keywords, 1) or keywords
                raise InputError(f"There is no setting '{name}'. Did you mean: {', '.join(hints)}?")
        for keyword in keywords.values():
            if keyword.required and keyword.name not in given:
                raise InputError(f"'{keyword.name}' is missing. {keyword.mark.description}")
        return cls(**{name: _checked(keywords[name], value) for name, value in given.items()})

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.keywords(Meta)}

    def inputs(self) -> dict[str, Any]:
        """Those that were given."""
        values = {name: getattr(self, name) for name in self.keywords(Input)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Request(Settings):
    """All that an analysis is asked: its inputs, its settings, and how to run."""

    execution: Annotated["Execution | None", Control("Threads, checkpoints and progress.")] = None


def _checked(keyword: Keyword, value: Any) -> Any:
    if not isinstance(keyword.mark, Meta):
        return value
    is_list = any(get_origin(kind) is tuple for kind in alternatives(keyword.annotation))
    listed = [value] if is_list and isinstance(value, str) else value
    try:
        return msgspec.convert(msgspec.to_builtins(listed, enc_hook=_plain), keyword.annotation, strict=False)
    except (msgspec.ValidationError, TypeError) as error:
        allowed = f" Choose from: {', '.join(words)}." if (words := choices(keyword.annotation)) else ""
        raise InputError(f"Setting '{keyword.name}' is {value!r}. {error}.{allowed}".replace("`", "")) from None


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)
