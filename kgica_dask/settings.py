"""Settings are declared once: a field is a Python keyword, a command-line option and a TOML key."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from kgica_dask.errors import InputError


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Base of every analysis's settings. Its modules import nothing heavy, because `--help` reads them."""

    seed: Annotated[int, Meta(ge=0, description="Root of every random stream.")] = 0

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Check names, types and ranges."""
        for name in options:
            if name not in cls.__struct_fields__:
                hints = get_close_matches(name, cls.__struct_fields__, 1) or cls.__struct_fields__
                raise InputError(f"There is no setting '{name}'. Did you mean: {', '.join(hints)}?")
        try:
            return msgspec.convert(msgspec.to_builtins(dict(options), enc_hook=_plain), cls, strict=False)
        except msgspec.ValidationError as error:
            place = re.fullmatch(r"(.*) - at `\$\.(\w+).*`", str(error))
            message = f"Setting '{place[2]}' is {options[place[2]]!r}. {place[1]}." if place else str(error)
            raise InputError(message.replace("`", "")) from None


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)
