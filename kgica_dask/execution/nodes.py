"""The nodes of a graph, and finding them in the values that hold them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from types import NoneType
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed

Tasks = dict[Any, Any]
"""A Dask graph: tasks by their keys."""

PLAIN_TYPES = frozenset([int, float, bool, str, range, NoneType])


class Lineage(Mapping[Any, Any]):
    """The graph of one node: its own task, and links to the graphs of its inputs.

    `dask.delayed` would copy those graphs at every call, at 1 ms each.
    """

    def __init__(self, key: str, task: Any, inputs: Sequence[Mapping[Any, Any]] = ()) -> None:
        self.key, self.task, self.inputs = key, task, inputs

    @cached_property
    def _tasks(self) -> Tasks:
        return collect([self])

    def __getitem__(self, key: Any) -> Any:
        return self._tasks[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def copy(self) -> Tasks:
        return collect([self])


def collect(graphs: Iterable[Mapping[Any, Any]]) -> Tasks:
    """The tasks of many graphs. What they have in common is visited once."""
    tasks: Tasks = {}
    seen: set[int] = set()
    pending = list(graphs)[::-1]
    while pending:
        graph = pending.pop()
        if id(graph) in seen:
            continue
        seen.add(id(graph))
        if isinstance(graph, Lineage):
            tasks[graph.key] = graph.task
            pending += reversed(graph.inputs)
        else:
            tasks.update(graph)
    return tasks


class _Slot(int):
    """The place of a node, by its number."""


def take_out_nodes(value: Any) -> tuple[Any, list[Any]]:
    """A template of the value with a slot for each node or Dask array, and those in order."""
    found: list[Any] = []

    def take(leaf: Any) -> Any:
        if not isinstance(leaf, Delayed) and not is_dask_collection(leaf):
            return leaf
        found.append(leaf)
        return _Slot(len(found) - 1)

    return _map_leaves(take, value), found


def fill_in(template: Any, results: Sequence[Any]) -> Any:
    """Put results where `take_out_nodes` left slots."""
    return _map_leaves(lambda leaf: results[leaf] if type(leaf) is _Slot else leaf, template)


def _map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    kind = type(value)
    if kind in PLAIN_TYPES or kind is np.ndarray:
        return value
    if kind is Delayed or kind is _Slot:
        return change(value)
    if kind is list or kind is tuple:
        return kind([each if type(each) in PLAIN_TYPES else _map_leaves(change, each) for each in value])
    if kind is dict:
        return {name: _map_leaves(change, each) for name, each in value.items()}
    if isinstance(value, tuple) and hasattr(kind, "_make"):
        return kind._make(_map_leaves(change, each) for each in value)
    if is_dataclass(kind):
        # A dataclass may check its fields, so it is rebuilt only if it holds a node.
        held = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        changed = []

        def note(leaf: Any) -> Any:
            if (new := change(leaf)) is not leaf:
                changed.append(new)
            return new

        held = _map_leaves(note, held)
        return replace(value, **held) if changed else value
    return change(value)
