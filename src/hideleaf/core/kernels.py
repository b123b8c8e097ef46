"""What compiled loops share: the decorator, a few machine operations, and raw buffers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from hideleaf.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index spares numba its test for negative ones, which would stop vectorization.
unsigned = np.uint64


def kernel(function: Function) -> Function:
    """Compile a loop over plain arrays: cached on disk, and run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a part of a kernel into its caller, where a call would cost too much."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _element_address(
    context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0
) -> Any:
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    return builder.gep(array.data, [arguments[at + 1]])


def _load_word(typing_context: Any, data: Any, position: Any) -> Any:
    """Read eight bytes at any position as one little-endian word, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _element_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), generate


def _copy_bytes(
    typing_context: Any, target: Any, to: Any, source: Any, start: Any, length: Any
) -> Any:
    """Copy between two byte arrays, with no bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = [_element_address(context, builder, signature, arguments, at) for at in (0, 2)]
        cgutils.raw_memcpy(builder, *addresses, arguments[4], 1)

    return numba.void(target, numba.int64, source, numba.int64, numba.int64), generate


def _match_bytes(typing_context: Any, data: Any, position: Any, byte: Any) -> Any:
    """Compare 64 bytes with one, and return a bit for each that equals it. No bounds check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lane = ir.VectorType(ir.IntType(8), 64), ir.IntType(32)
        address = _element_address(context, builder, signature, arguments)
        loaded = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), arguments[2], lane(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(lane, 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(64))

    return numba.uint64(data, numba.int64, numba.uint8), generate


def _count_ones(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


def _lowest_one(typing_context: Any, word: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return numba.int64(numba.uint64), generate


def _prefetcher(writes: int, locality: int) -> Any:
    """Return an operation that starts loading an element of a flat array, with LLVM's hints."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte_pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(
            _element_address(context, builder, signature, arguments), byte_pointer
        )
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [byte_pointer],
            ir.FunctionType(ir.VoidType(), [byte_pointer, integer, integer, integer]),
        )
        builder.call(hint, [address, integer(writes), integer(locality), integer(1)])

    def typed(typing_context: Any, array: Any, position: Any) -> Any:
        return numba.void(array, numba.int64), generate

    return intrinsic(typed)


load_word: Callable[[Array, Any], np.uint64] = intrinsic(_load_word)
copy_bytes: Callable[[Array, Any, Array, Any, Any], None] = intrinsic(_copy_bytes)
match_bytes: Callable[[Array, Any, int], np.uint64] = intrinsic(_match_bytes)
count_ones: Callable[[np.uint64], int] = intrinsic(_count_ones)
lowest_one: Callable[[np.uint64], int] = intrinsic(_lowest_one)
prefetch: Callable[[Array, Any], None] = _prefetcher(writes=1, locality=3)
# The second-level cache can wait for many more lines at once than the first.
prefetch_many: Callable[[Array, Any], None] = _prefetcher(writes=0, locality=2)


def scratch(length: int, dtype: type[np.generic]) -> Array:
    """Return an empty array from Arrow's pool, which reuses large blocks where malloc would not."""
    return np.frombuffer(pa.allocate_buffer(int(length) * np.dtype(dtype).itemsize), dtype)


def read_only(array: Array) -> Array:
    """Return a view of one numba type, so that a kernel is compiled once for every caller."""
    view = array.view()
    view.flags.writeable = False
    return view


def text_buffers(cells: pa.Array) -> tuple[Array, Array]:
    """Return the offsets and bytes of a string or binary array, without copying."""
    _, offsets, data = cells.buffers()
    return (
        read_only(np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)),
        read_only(np.frombuffer(data or b"", np.uint8)),
    )
