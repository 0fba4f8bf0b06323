"""Processor instructions that Numba has no good spelling for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

BYTE_POINTER = ir.IntType(8).as_pointer()


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Start to load an element, by its flat position. It is only a hint, so any position is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, i32 = builder.bitcast(builder.gep(data, [arguments[1]]), BYTE_POINTER), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, i32, i32, i32])
        read, keep, data = i32(0), i32(3), i32(1)
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [pointer, read, keep, data]
        )

    return types.void(array, types.intp), generate


@intrinsic
def trailing_zeros(_typing: Any, _bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def rated(value: Any, one: Any) -> Any:
    """`one`, which is 0 or 1, if the value is a rating, and otherwise 0. For integers, one instruction."""
    return one if value != 0 else 0 * one


@overload(rated)
def _rated_in_kernels(value, one):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
    return (
        (lambda value, one: min(value, one))
        if isinstance(value, types.Integer)
        else (lambda value, one: one if value != 0 else 0.0)
    )
