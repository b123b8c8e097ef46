"""The server's passes over every block: a weighted sum for `lwe`, and XOR for two servers."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, read_only

_BLOCKS_PER_PASS = 8
_CACHE_LINE = 64
_STRIP_BYTES = 16 << 10
_CACHED_BYTES = 128 << 10


def weighted_sums(blocks: Array, weights: Array, sums: Array) -> None:
    """Add `weights.T @ blocks` to `sums`, modulo 2^32.

    The shapes are (m, l) of uint8, (m, k) of uint32 and (k, l) of uint32.
    """
    (count, length), queries = blocks.shape, len(sums)
    # The compiled loop checks no bounds.
    if count % _BLOCKS_PER_PASS or length % _CACHE_LINE or not sums.flags.c_contiguous:
        raise ValueError("blocks come in eights, and in multiples of 64 bytes")
    if weights.shape != (count, queries) or sums.shape[1] != length:
        raise ValueError("the shapes do not match")
    aligned_weights = np.require(weights, np.uint32, ["C", "A"])
    _weighted_sums(read_only(blocks), read_only(aligned_weights), sums)


def selected_xors(blocks: Array, selections: Array) -> Array:
    """Return, for each row of zeros and ones in `selections`, the XOR of the blocks it selects."""
    if selections.shape[1] != len(blocks):
        raise ValueError("the shapes do not match")
    words = read_only(blocks.view(np.uint64))
    sums = np.zeros((len(selections), words.shape[1]), np.uint64)
    # Several queries share each run of blocks while it is still in the cache.
    run = 4096 if len(selections) == 1 else max(16, _CACHED_BYTES // blocks.shape[1])
    _selected_xors(
        words, read_only(np.ascontiguousarray(selections)), sums, np.empty(run, np.int64)
    )
    return sums.view(np.uint8)


def _tile(queries: int, width: int) -> Callable[..., None]:
    """Make the step that adds `width` bytes of eight blocks to the sums of `queries` queries.

    LLVM lowers these vectors to what the processor has: AVX-512, AVX2, SSE or NEON.
    """
    word, index = ir.IntType(32), ir.IntType(64)
    words, octets = ir.VectorType(word, width), ir.VectorType(ir.IntType(8), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        blocks, weights, sums = (
            context.make_array(signature.args[at])(context, builder, arguments[at])
            for at in range(3)
        )
        block, query, start = arguments[3:]

        def address(array: Any, row: Any, down: int, column: Any, kind: Any) -> Any:
            row_length = builder.extract_value(array.shape, 1)
            place = builder.add(builder.mul(builder.add(row, index(down)), row_length), column)
            return builder.bitcast(builder.gep(array.data, [place]), kind.as_pointer())

        prefetch = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [ir.IntType(8).as_pointer()],
            ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer(), word, word, word]),
        )
        targets = [address(sums, query, k, start, words) for k in range(queries)]
        totals = [builder.load(target, align=4) for target in targets]
        for j in range(_BLOCKS_PER_PASS):
            # A prefetch past the last block is ignored by the processor.
            ahead = address(blocks, block, j + _BLOCKS_PER_PASS, start, ir.IntType(8))
            builder.call(prefetch, [ahead, word(0), word(2), word(1)])
            loaded = builder.load(address(blocks, block, j, start, octets), align=1)
            widened = builder.zext(loaded, words)
            for k in range(queries):
                weight = builder.load(
                    address(weights, block, j, builder.add(query, index(k)), word)
                )
                first = builder.insert_element(words(None), weight, word(0))
                repeated = builder.shuffle_vector(first, first, words(None))
                totals[k] = builder.add(totals[k], builder.mul(widened, repeated))
        for total, target in zip(totals, targets, strict=True):
            builder.store(total, target, align=4)

    def step(
        typing_context: Any, blocks: Any, weights: Any, sums: Any, block: Any, query: Any, at: Any
    ) -> Any:
        return numba.void(blocks, weights, sums, numba.int64, numba.int64, numba.int64), generate

    compiled: Callable[..., None] = intrinsic(step)
    return compiled


_add_to_one, _add_to_four = _tile(1, _CACHE_LINE), _tile(4, _CACHE_LINE // 2)


@kernel
def _weighted_sums(blocks: Array, weights: Array, sums: Array) -> None:
    count, length = blocks.shape
    queries = len(sums)
    in_fours = queries - queries % 4
    # Several queries share each patch of the database while it is still in the cache.
    run = count if queries == 1 else 4 * _BLOCKS_PER_PASS
    for first in range(0, count, run):
        last = min(first + run, count)
        for start in range(0, length, _STRIP_BYTES):
            stop = min(start + _STRIP_BYTES, length)
            for query in range(0, in_fours, 4):
                for block in range(first, last, _BLOCKS_PER_PASS):
                    for at in range(start, stop, _CACHE_LINE // 2):
                        _add_to_four(blocks, weights, sums, block, query, at)
            for query in range(in_fours, queries):
                for block in range(first, last, _BLOCKS_PER_PASS):
                    for at in range(start, stop, _CACHE_LINE):
                        _add_to_one(blocks, weights, sums, block, query, at)


@kernel
def _selected_xors(blocks: Array, selections: Array, sums: Array, chosen: Array) -> None:
    count, length = blocks.shape
    for first in range(0, count, len(chosen)):
        for query in range(len(sums)):
            found = 0
            for block in range(first, min(first + len(chosen), count)):
                chosen[found] = block
                found += selections[query, block] != 0
            total = sums[query]
            for at in range(0, found - 3, 4):
                a, b = blocks[chosen[at]], blocks[chosen[at + 1]]
                c, d = blocks[chosen[at + 2]], blocks[chosen[at + 3]]
                for i in range(length):
                    total[i] ^= a[i] ^ b[i] ^ c[i] ^ d[i]
            for at in range(found - found % 4, found):
                a = blocks[chosen[at]]
                for i in range(length):
                    total[i] ^= a[i]
