"""Messages are written with the command line's options. A Python caller reads the keywords instead."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FLAGS = {"overwrite"}
"""Keywords whose option takes no value. Each class of settings adds its own."""
CHOICES: dict[str, set[str]] = {}
"""The words that a keyword can take, which tell an option's value from the rest of a sentence."""

_OPTION = re.compile(
    r"(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w/])"
    r"(?: (?:(?P<literal>\d+(?:\.\d+)?(?!\w)|'[^']*')|(?P<word>[a-z]+(?:-[a-z]+)*)))?"
)
_on_command_line = False
_for_client: ContextVar[bool | None] = ContextVar("for_client", default=None)


@contextmanager
def command_line() -> Iterator[None]:
    """Inside the block, messages keep their options."""
    global _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = False


def on_command_line() -> bool:
    for_client = _for_client.get()
    return _on_command_line if for_client is None else for_client


@contextmanager
def worded_for(client_on_command_line: bool) -> Iterator[None]:
    """Inside the block, a task on a worker words its messages as its client would."""
    outer = _for_client.set(client_on_command_line)
    try:
        yield
    finally:
        _for_client.reset(outer)


def worded(message: str) -> str:
    """For a Python caller, `--folds 3` is `folds=3`. A value of free text must stand in single quotes."""
    return message if on_command_line() else _OPTION.sub(_as_keyword, message)


def logger(name: str) -> logging.Logger:
    """A module's logger, whose messages are worded for the caller."""
    found = logging.getLogger(name)
    found.addFilter(_word_record)
    return found


def _word_record(record: logging.LogRecord) -> bool:
    record.msg = worded(record.getMessage())
    record.args = ()
    return True


def _as_keyword(option: re.Match[str]) -> str:
    keyword = option["name"].replace("-", "_")
    value = option["literal"] or option["word"]
    rest = f" {value}" if value else ""
    if keyword in FLAGS:
        return f"{keyword}=True{rest}"
    if keyword.removeprefix("no_") in FLAGS:
        return f"{keyword.removeprefix('no_')}=False{rest}"
    if option["literal"]:
        return f"{keyword}={value}"
    if value in CHOICES.get(keyword, ()):
        return f"{keyword}='{value}'"
    return f"`{keyword}`{rest}"
