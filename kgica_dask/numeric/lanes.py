"""A vector of 64 values for numba kernels: one lane per gene, or per motif. All vector code goes through it.

LLVM maps it onto whatever vector registers the processor has. Left to itself, the compiler keeps
short sums in memory and runs several times slower. The width is fixed, so sums are taken in the
same order on every machine. Lanes of float32 support + - * /, and numbers are spread over all
lanes. Lanes of int32 are loaded, added and stored.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from kgica_dask.numeric.compiled import cgutils, intrinsic

WIDTH = 64
PARTIALS = 16
"""Partial sums that `accumulate` keeps: one register's worth, so that a matrix of them fits the cache."""

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class _Lanes(types.Type):
    def __init__(self, name: str, vector: Any) -> None:
        super().__init__(name=name)
        self.vector = vector


_LANES = _Lanes("Lanes", _VECTOR)
_WHOLE_LANES = _Lanes("WholeLanes", ir.VectorType(_INDEX, WIDTH))


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)  # type: ignore[no-untyped-call]


def _lanes_of(array: Any) -> _Lanes:
    """Checked as a kernel compiles: a load from any other array would read the wrong bytes without a word."""
    if array.layout != "C" or array.dtype not in (types.float32, types.int32):
        raise TypeError(f"Lanes need a contiguous array of float32 or int32, not {array}.")
    return _LANES if array.dtype == types.float32 else _WHOLE_LANES


def _emit(result: Any, argument_types: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code. `build` gets numbers as lanes, and an array with an index as an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands: list[Any] = []
        pairs = iter(zip(signature.args, values, strict=True))
        for kind, value in pairs:
            if isinstance(kind, types.Array):
                index_type, index = next(pairs)
                parts = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
                place = [context.cast(builder, part, part_type, types.intp) for part, part_type in parts]
                place += [context.get_constant(types.intp, 0)] * (kind.ndim - len(place))
                array = context.make_array(kind)(context, builder, value)
                value = cgutils.get_item_pointer(context, builder, kind, array, place)
            elif not isinstance(kind, _Lanes):
                number = context.cast(builder, value, kind, types.float32)
                value = _pick(builder, builder.insert_element(_VECTOR(None), number, _INDEX(0)), [0] * WIDTH)
            operands.append(value)
        value = build(builder, *operands)
        return context.get_dummy_value() if result == types.void else value

    return result(*argument_types), generate


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))([*map(_INDEX, lanes)]))


def _read(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4, typ=vector)


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.type.count}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 3), name), [a, b, c]
    )


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _emit(_LANES, (number,), lambda builder, vector: vector)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 64 values that start at a tuple index of a contiguous array. Nothing checks the bounds."""
    lanes = _lanes_of(array)
    return _emit(lanes, (array, index), lambda builder, address: _read(builder, address, lanes.vector))


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    if isinstance(lanes, _Lanes) and lanes != _lanes_of(array):
        raise TypeError(f"{lanes} cannot be stored in {array}.")
    return _emit(types.void, (array, index, lanes), _write)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _emit(_LANES, (a, b, c), _fused)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _emit(_LANES, (a, b, then, otherwise), build)


@intrinsic
def differing(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane where a and b differ."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered("!=", a, b), ir.IntType(WIDTH))

    return _emit(types.int64, (a, b), build)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum over lanes."""

    def build(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            vector = builder.fadd(_pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half)))
        return builder.extract_element(vector, _INDEX(0))

    return _emit(types.float32, (lanes,), build)


@intrinsic
def accumulate(_: Any, array: Any, index: Any, a: Any, b: Any) -> Any:
    """Add the products a * b to the PARTIALS sums that start at an index."""
    if _lanes_of(array) != _LANES:
        raise TypeError(f"Products cannot be added to {array}.")

    def build(builder: Any, address: Any, a: Any, b: Any) -> None:
        sums = _read(builder, address, ir.VectorType(_FLOAT, PARTIALS))
        for start in range(0, WIDTH, PARTIALS):
            part = range(start, start + PARTIALS)
            sums = _fused(builder, _pick(builder, a, part), _pick(builder, b, part), sums)
        _write(builder, address, sums)

    return _emit(types.void, (array, index, a, b), build)


def _define(operation: Any, instruction: str, lanes: _Lanes = _LANES) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _emit(lanes, (a, b), lambda builder, a, b: getattr(builder, instruction)(a, b))

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if lanes in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.add, "add", _WHOLE_LANES)
