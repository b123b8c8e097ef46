"""Machine operations for kernels, which import them through `core.kernels`.

They are LLVM's portable vector operations, so every processor gives the same results. Like
indexing, they check bounds only under NUMBA_BOUNDSCHECK=1. Their arrays are flat and contiguous.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numba as numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from hideleaf.spec.notices import compiler_log

_BYTE, _INT, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), 8)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("hideleaf."):
            compiler_log.info(
                "compiling for this processor, which takes some seconds; later runs reuse the "
                "result if it can be stored"
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _Code:
    """Writes one operation. Whatever it lacks is the method of LLVM's builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def address(self, array: Any, position: Any, count: Any, kind: Any) -> Any:
        """Point at `count` elements from this position on, as one value of this kind."""
        if self.context.enable_boundscheck:
            end = self.add(position, _LONG(count) if isinstance(count, int) else count)
            beyond = self.or_(
                self.icmp_unsigned(">", position, array.nitems),
                self.icmp_unsigned(">", end, array.nitems),
            )
            with self.if_then(beyond, likely=False):
                self.context.call_conv.return_user_exc(self.builder, IndexError, ())
        return self.bitcast(self.gep(array.data, [position]), kind.as_pointer())

    def read(self, array: Any, position: Any, count: int, kind: Any, ahead: int = 0) -> Any:
        return self.load(
            self.address(array, self.add(position, _LONG(ahead)), count, kind), align=1
        )

    def write(self, array: Any, position: Any, count: int, value: Any) -> None:
        self.store(value, self.address(array, position, count, value.type), align=1)

    def pick(self, first: Any, second: Any, lanes: Iterable[int]) -> Any:
        chosen = list(lanes)
        return self.shuffle_vector(first, second, ir.VectorType(_INT, len(chosen))(chosen))

    def repeat(self, value: Any, lanes: int) -> Any:
        first = self.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
        return self.pick(first, first, [0] * lanes)

    def llvm(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)


class _Lanes(types.Type):  # type: ignore[misc]
    """Eight floats in a register, with + - * and / between two such."""


LANES, ARRAY = _Lanes("hideleaf_lanes"), None


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _define_operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: LANES if a == b == LANES else None)
    lower_builtin(operation, LANES, LANES)(
        lambda context, builder, signature, operands: getattr(builder, instruction)(*operands)
    )


for _name in ("add", "sub", "mul", "truediv"):
    _define_operator(getattr(operator, _name), "f" + _name.removeprefix("true"))


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of a function that takes a `_Code` and values of these types."""

    def define(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            arguments = [
                context.cast(builder, value, given, wanted)
                if wanted
                else context.make_array(given)(context, builder, value)
                for (value, given), wanted in zip(values, parameters, strict=True)
            ]
            return write(_Code(context, builder), *arguments)

        def typed(typing_context: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        typed.__name__ = write.__name__
        return intrinsic(typed)

    return define


_index, _word = types.int64, types.uint64


@_operation(_word, ARRAY, _index)
def load_word(code: _Code, data: Any, position: Any) -> Any:
    """Read eight bytes at any position as one little-endian word."""
    return code.read(data, position, 8, _LONG)


@_operation(types.void, ARRAY, _index, ARRAY, _index, _index)
def copy_bytes(code: _Code, target: Any, to: Any, source: Any, start: Any, length: Any) -> None:
    """Copy from an array of bytes to one of any type."""
    count = code.udiv(length, target.itemsize) if code.context.enable_boundscheck else length
    places = code.address(target, to, count, _BYTE), code.address(source, start, length, _BYTE)
    cgutils.raw_memcpy(code.builder, *places, length, 1)


@_operation(types.uint32[::1], _index, _index)
def words_at(code: _Code, address: Any, length: Any) -> Any:
    """Return the 32-bit words at an address as an array. The caller keeps them alive."""
    array = code.context.make_array(types.uint32[::1])(code.context, code.builder)
    populate_array(array, code.inttoptr(address, _INT.as_pointer()), [length], [_LONG(4)], 4, None)
    return array._getvalue()


def _between(code: _Code, text: Any, low: Any, high: Any) -> Any:
    lanes = text.type.count
    above = code.sub(text, code.repeat(low, lanes))
    return code.icmp_unsigned("<=", above, code.repeat(code.sub(high, low), lanes))


@_operation(_word, ARRAY, _index, types.uint8)
def match_bytes(code: _Code, data: Any, position: Any, byte: Any) -> Any:
    """Return a bit for each of 64 bytes, set if it is this one."""
    text = code.read(data, position, 64, ir.VectorType(_BYTE, 64))
    return code.bitcast(code.icmp_unsigned("==", text, code.repeat(byte, 64)), _LONG)


@_operation(_word, ARRAY, _index, types.uint8, types.uint8)
def match_64(code: _Code, data: Any, position: Any, low: Any, high: Any) -> Any:
    """Return a bit for each of 64 bytes, set if it is from `low` to `high`."""
    text = code.read(data, position, 64, ir.VectorType(_BYTE, 64))
    return code.bitcast(_between(code, text, low, high), _LONG)


@_operation(_index, ARRAY, _index, types.uint8, types.uint8)
def match_16(code: _Code, data: Any, position: Any, low: Any, high: Any) -> Any:
    text = code.read(data, position, 16, ir.VectorType(_BYTE, 16))
    return code.zext(code.bitcast(_between(code, text, low, high), ir.IntType(16)), _LONG)


@_operation(types.void, ARRAY, _index, ARRAY, _index, ARRAY, _index)
def lower_and_mask(
    code: _Code, data: Any, position: Any, masks: Any, mask: Any, target: Any, to: Any
) -> None:
    """Put 16 bytes in lower case, AND them with two words of `masks`, XOR them with the next
    two, and write them as two words."""
    block = ir.VectorType(_BYTE, 16)
    text = code.read(data, position, 16, block)
    capital = _between(code, text, _BYTE(ord("A")), _BYTE(ord("Z")))
    text = code.select(capital, code.add(text, code.repeat(_BYTE(32), 16)), text)
    kept = code.and_(text, code.read(masks, mask, 2, block))
    code.write(target, to, 2, code.xor(kept, code.read(masks, mask, 2, block, ahead=2)))


@_operation(_index, _word)
def count_ones(code: _Code, word: Any) -> Any:
    return code.ctpop(word)


@_operation(_index, _word)
def lowest_one(code: _Code, word: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64."""
    return code.cttz(word, ir.IntType(1)(0))


@_operation(types.void, _word, types.int32, ARRAY, _index)
def list_ones(code: _Code, word: Any, base: Any, target: Any, to: Any) -> None:
    """Write `base` plus the place of each bit that is set, then up to 16 entries of junk.

    Writing a fixed number at a time avoids a branch for each bit.
    """
    entry, again, done = code.block, code.append_basic_block(), code.append_basic_block()
    end = code.add(to, code.ctpop(word))
    code.branch(again)
    code.position_at_end(again)
    at, left = code.phi(_LONG), code.phi(_LONG)
    rest = left
    for step in range(16):
        place = code.trunc(code.cttz(rest, ir.IntType(1)(0)), _INT)
        code.write(target, code.add(at, _LONG(step)), 1, code.add(place, base))
        rest = code.and_(rest, code.sub(rest, _LONG(1)))
    further = code.add(at, _LONG(16))
    for phi, initial, later in ((at, to, further), (left, word, rest)):
        phi.add_incoming(initial, entry)
        phi.add_incoming(later, code.block)
    code.cbranch(code.icmp_signed("<", further, end), again, done)
    code.position_at_end(done)


@_operation(_word, _word)
def swap_bytes(code: _Code, word: Any) -> Any:
    return code.bswap(word)


@_operation(_word, types.float64)
def float_bits(code: _Code, number: Any) -> Any:
    return code.bitcast(number, _LONG)


@_operation(types.void, ARRAY, _index, _index, ARRAY, ARRAY, _index, _index)
def transpose(
    code: _Code, source: Any, at: Any, stride: Any, target: Any, starts: Any, row: Any, shift: Any
) -> None:
    """Read eight runs of eight 32-bit words, `stride` apart. Write their first words from
    `starts[row] + shift` on, then their second words from `starts[row + 1] + shift`, and so on."""
    run = ir.VectorType(_INT, 8)
    runs = [code.read(source, code.add(at, code.mul(stride, _LONG(n))), 8, run) for n in range(8)]
    for distance, low, high in (
        (1, [0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]),
        (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
    ):
        runs = [
            code.pick(runs[n & ~distance], runs[n | distance], high if n & distance else low)
            for n in range(8)
        ]
    for step, words in enumerate(runs):
        code.write(target, code.add(code.read(starts, row, 1, _LONG, step), shift), 8, words)


def _prefetch(writes: int, locality: int, code: _Code, array: Any, position: Any) -> None:
    """Start loading an element. Any position is harmless."""
    address = code.bitcast(code.gep(array.data, [position]), _BYTE.as_pointer())
    hints = [_INT(writes), _INT(locality), _INT(1)]
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    code.call(
        code.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *hints]
    )


@_operation(types.void, ARRAY, _index)
def prefetch(code: _Code, array: Any, position: Any) -> None:
    _prefetch(1, 3, code, array, position)


@_operation(types.void, ARRAY, _index)
def prefetch_many(code: _Code, array: Any, position: Any) -> None:
    """The second-level cache can wait for many more lines at once than the first."""
    _prefetch(0, 2, code, array, position)


@_operation(LANES, types.float32)
def spread(code: _Code, number: Any) -> Any:
    return code.repeat(number, 8)


@_operation(LANES, ARRAY, _index)
def load_lanes(code: _Code, floats: Any, position: Any) -> Any:
    return code.read(floats, position, 8, _FLOATS)


@_operation(types.void, ARRAY, _index, LANES)
def store_lanes(code: _Code, floats: Any, position: Any, lanes: Any) -> None:
    code.write(floats, position, 8, lanes)


def _pair_address(code: _Code, pairs: Any, places: Any, at: Any, lane: int) -> Any:
    place = code.zext(code.read(places, at, 1, _INT, lane), _LONG)
    return code.address(pairs, place, 1, ir.DoubleType())


# Pairs are moved in this order, which spares shuffles across the halves of a register.
_HALVES = ([0, 1, 4, 5], [2, 3, 6, 7])


@_operation(types.UniTuple(LANES, 2), ARRAY, ARRAY, _index)
def gather_pairs(code: _Code, pairs: Any, places: Any, at: Any) -> Any:
    """Of the 64-bit pairs of floats at eight places, return the first floats and the second."""
    halves = []
    for lanes in _HALVES:
        half = ir.VectorType(ir.DoubleType(), 4)(None)
        for step, lane in enumerate(lanes):
            pair = code.load(_pair_address(code, pairs, places, at, lane), align=4)
            half = code.insert_element(half, pair, _INT(step))
        halves.append(code.bitcast(half, _FLOATS))
    order = [0, 2, 8, 10, 4, 6, 12, 14]
    both = [code.pick(halves[0], halves[1], [lane + side for lane in order]) for side in (0, 1)]
    return cgutils.pack_array(code.builder, both)


@_operation(types.void, ARRAY, ARRAY, _index, LANES, LANES)
def scatter_pairs(code: _Code, pairs: Any, places: Any, at: Any, firsts: Any, seconds: Any) -> None:
    """Undo `gather_pairs`. Of two pairs with one place, the later stays."""
    moved: dict[int, Any] = {}
    for lanes in _HALVES:
        half = code.pick(firsts, seconds, [each for lane in lanes for each in (lane, lane + 8)])
        half = code.bitcast(half, ir.VectorType(ir.DoubleType(), 4))
        moved |= {lane: code.extract_element(half, _INT(step)) for step, lane in enumerate(lanes)}
    # Where loads may not overtake stores, as in many virtual machines, they must all come first.
    for lane, address in enumerate([_pair_address(code, pairs, places, at, n) for n in range(8)]):
        code.store(moved[lane], address, align=4)


@_operation(LANES, LANES)
def square_roots(code: _Code, lanes: Any) -> Any:
    return code.llvm("llvm.sqrt.v8f32", _FLOATS, lanes)


@_operation(LANES, LANES, LANES)
def clipped(code: _Code, lanes: Any, limits: Any) -> Any:
    """Return each lane, or the nearest value that is no further from zero than its limit."""
    lowest = code.fsub(_FLOATS(None), limits)
    lanes = code.select(code.fcmp_ordered("<", lanes, lowest), lowest, lanes)
    return code.select(code.fcmp_ordered(">", lanes, limits), limits, lanes)


@_operation(types.float32, LANES)
def sum_lanes(code: _Code, lanes: Any) -> Any:
    for half in (4, 2, 1):
        parts = (code.pick(lanes, lanes, range(start, start + half)) for start in (0, half))
        lanes = functools.reduce(code.fadd, parts)
    return code.extract_element(lanes, _INT(0))
