"""A vector of 64 float32 values for numba kernels: one lane per gene.

LLVM maps it onto whatever vector registers the processor has. Left to itself, the compiler keeps
short sums in memory and runs several times slower. The width is fixed, so sums are taken in the
same order on every machine. Lanes support + - * /, and numbers are spread over all lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from kgica_dask.numeric.compiled import intrinsic

WIDTH = 64
PARTIALS = 16
"""Partial sums that `accumulate` keeps: one register's worth, so that a matrix of them fits the cache."""

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)  # type: ignore[no-untyped-call]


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
            elif kind != _LANES:
                number = context.cast(builder, value, kind, types.float32)
                value = _pick(builder, builder.insert_element(_VECTOR(None), number, _INDEX(0)), [0] * WIDTH)
            operands.append(value)
        value = build(builder, *operands)
        return context.get_dummy_value() if result == types.void else value

    return result(*argument_types), generate


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))([*map(_INDEX, lanes)]))


def _pointer(builder: Any, address: Any, width: int = WIDTH) -> Any:
    return builder.bitcast(address, ir.VectorType(_FLOAT, width).as_pointer())


def _read(builder: Any, address: Any, width: int = WIDTH) -> Any:
    return builder.load(_pointer(builder, address, width), align=4, typ=ir.VectorType(_FLOAT, width))


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, _pointer(builder, address, vector.type.count), align=4)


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
    """The 64 values that start at a tuple index of a contiguous float32 array. Nothing checks the bounds."""
    return _emit(_LANES, (array, index), _read)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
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

    def build(builder: Any, address: Any, a: Any, b: Any) -> None:
        sums = _read(builder, address, PARTIALS)
        for start in range(0, WIDTH, PARTIALS):
            part = range(start, start + PARTIALS)
            sums = _fused(builder, _pick(builder, a, part), _pick(builder, b, part), sums)
        _write(builder, address, sums)

    return _emit(types.void, (array, index, a, b), build)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _emit(_LANES, (a, b), lambda builder, a, b: getattr(builder, instruction)(a, b))

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
