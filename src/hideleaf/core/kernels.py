"""What compiled loops share: their decorators, a few machine operations, and raw buffers.

Importing and starting numba takes longer than most small jobs, so it waits until a loop needs it.
"""

import contextlib
import functools
import hashlib
import importlib
import mmap
import pkgutil
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from hideleaf.core import machine_code
from hideleaf.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# An unsigned index spares numba its test for negative ones, which would stop vectorization.
unsigned = np.uint64
signed: Callable[[Any], int] = cast(Any, np.int64)
LANES = 8
"""How many floats the operations on lanes take at once."""

_PREPARING = threading.RLock()


def kernel(function: Function) -> Function:
    """Compile a loop over plain arrays: cached on disk, and run without the GIL."""
    return cast(Function, _Kernel(function))


def bare_kernel(function: Function) -> Function:
    """A `kernel` that compiles faster and, once it is cached, runs without numba.

    It may not allocate. It takes arrays, numbers, None and named tuples of those, by position.
    Where Python calls it, it returns what its annotation says: `int`, `float` or None.
    """
    return cast(Function, _BareKernel(function))


def given(function: Callable[..., Result], *first: Any) -> Callable[..., Result]:
    """Like `functools.partial`, for a bare kernel: these arguments are unpacked only once."""
    return cast(_BareKernel, function).given(*first)


def inlined(function: Function) -> Function:
    """Compile a part of a kernel into its caller, where a call would cost too much."""
    return cast(Function, _Inlined(function))


class _Deferred:
    """Stands for one of numba's objects, which is made when code that names it is compiled."""

    @property
    def for_numba(self) -> Any:
        raise NotImplementedError

    @property
    def digest(self) -> str:
        """Changes with anything that would change the machine code."""
        raise NotImplementedError


class _Operation(_Deferred):
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def for_numba(self) -> Any:
        return getattr(importlib.import_module("hideleaf.core.intrinsics"), self._name)

    @property
    def digest(self) -> str:
        return self._name


@functools.cache
def _shared_digest() -> str:
    """Any kernel's code may change with these modules."""
    names = "kernels.py", "intrinsics.py", "machine_code.py"
    sources = [pkgutil.get_data("hideleaf.core", name) or b"" for name in names]
    return hashlib.sha256(b"".join(sources)).hexdigest()


class _Inlined(_Deferred):
    def __init__(self, function: Any) -> None:
        self.py_func = function
        functools.update_wrapper(cast(Any, self), function)

    def __reduce__(self) -> str:
        return str(self.py_func.__qualname__)

    @functools.cached_property
    def for_numba(self) -> Any:
        return self._jitted(inline="always")

    @functools.cached_property
    def digest(self) -> str:
        parts = [
            (code.co_code, code.co_names, [c for c in code.co_consts if type(c) is not type(code)])
            for code in _codes(self.py_func.__code__)
        ]
        constants = [*map(_described, self._globals().values()), self.py_func.__defaults__]
        return hashlib.sha256(repr((parts, constants, _shared_digest())).encode()).hexdigest()

    def _globals(self) -> dict[str, Any]:
        known = self.py_func.__globals__
        names = (name for code in _codes(self.py_func.__code__) for name in code.co_names)
        # These names include attributes, and one of those may be spelled as the kernel is.
        return {name: known[name] for name in names if known.get(name, self) is not self}

    def _jitted(self, **options: Any) -> Any:
        from hideleaf.core.intrinsics import numba

        original = self.py_func
        ready = {n: v.for_numba for n, v in self._globals().items() if isinstance(v, _Deferred)}
        function = types.FunctionType(
            original.__code__, original.__globals__ | ready, None, original.__defaults__
        )
        return numba.njit(error_model="numpy", **options)(function)


class _Kernel(_Inlined):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatcher(*arguments, **keywords)

    @functools.cached_property
    def for_numba(self) -> Any:
        return self._dispatcher

    @functools.cached_property
    def _dispatcher(self) -> Any:
        with _PREPARING:
            dispatcher = self._jitted(nogil=True)
        # This fails where no folder can be written, as in a read-only container.
        with contextlib.suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher


class _BareKernel(_Kernel):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._loaded: dict[machine_code.Signature, machine_code.LinkedKernel | None] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatcher(*arguments, **keywords) if keywords else self.given(*arguments)()

    def given(self, *first: Any) -> Callable[..., Any]:
        first_words: list[Any] = []
        first_types = machine_code.flatten(first, first_words)

        def call(*others: Any) -> Any:
            words = first_words.copy()
            entry = self._entry(first_types + machine_code.flatten(others, words))
            return entry(words) if entry else self._dispatcher(*first, *others)

        return call

    def _entry(self, signature: machine_code.Signature) -> machine_code.LinkedKernel | None:
        with contextlib.suppress(KeyError):
            return self._loaded[signature]
        with _PREPARING:
            if signature not in self._loaded:
                self._loaded[signature] = machine_code.linked(
                    self.py_func, self.digest, signature, lambda: self.for_numba
                )
        return self._loaded[signature]

    @functools.cached_property
    def for_numba(self) -> Any:
        return self._jitted(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _described(value: Any) -> Any:
    if isinstance(value, _Deferred):
        return value.digest
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.tolist()
    return getattr(value, "__name__", value)


def _operation(name: str) -> Any:
    return _Operation(name)


# intrinsics.py says what each of these does.
load_word: Callable[[Array, Any], np.uint64] = _operation("load_word")
copy_bytes: Callable[[Array, Any, Array, Any, Any], None] = _operation("copy_bytes")
words_at: Callable[[Any, Any], Array] = _operation("words_at")
match_bytes: Callable[[Array, Any, int], np.uint64] = _operation("match_bytes")
match_64: Callable[[Array, Any, Any, Any], np.uint64] = _operation("match_64")
match_16: Callable[[Array, Any, Any, Any], int] = _operation("match_16")
lower_and_mask: Callable[[Array, Any, Array, Any, Array, Any], None] = _operation("lower_and_mask")
count_ones: Callable[[np.uint64], int] = _operation("count_ones")
lowest_one: Callable[[np.uint64], int] = _operation("lowest_one")
list_ones: Callable[[np.uint64, Any, Array, Any], None] = _operation("list_ones")
swap_bytes: Callable[[Any], np.uint64] = _operation("swap_bytes")
float_bits: Callable[[float], np.uint64] = _operation("float_bits")
transpose: Callable[[Array, Any, Any, Array, Array, Any, Any], None] = _operation("transpose")
prefetch: Callable[[Array, Any], None] = _operation("prefetch")
prefetch_many: Callable[[Array, Any], None] = _operation("prefetch_many")
spread: Callable[[Any], Any] = _operation("spread")
load_lanes: Callable[[Array, Any], Any] = _operation("load_lanes")
store_lanes: Callable[[Array, Any, Any], None] = _operation("store_lanes")
gather_pairs: Callable[[Array, Array, Any], tuple[Any, Any]] = _operation("gather_pairs")
scatter_pairs: Callable[[Array, Array, Any, Any, Any], None] = _operation("scatter_pairs")
square_roots: Callable[[Any], Any] = _operation("square_roots")
clipped: Callable[[Any, Any], Any] = _operation("clipped")
sum_lanes: Callable[[Any], np.float32] = _operation("sum_lanes")


def scratch(length: int, dtype: type[np.generic]) -> Array:
    """Return an empty array. A large one reuses a block that a stream has just finished with,
    which is faster than fresh pages, and smaller than what allocators keep for each thread."""
    size = int(length) * np.dtype(dtype).itemsize
    return _BLOCKS.lend(size).view(dtype) if size >= _LARGE else np.empty(length, dtype)


class _Blocks:
    def __init__(self) -> None:
        # A block may come back, by garbage collection, on a thread that holds the lock.
        self._lock, self._spare, self._lent = threading.RLock(), list[mmap.mmap](), 0

    def lend(self, size: int) -> Array:
        with self._lock:
            fitting = [each for each in self._spare if size <= len(each) <= 2 * size]
            if fitting and fitting[-1] in self._spare:
                self._spare.remove(block := fitting[-1])
            else:
                block = _mapped(size + size // 8)
            self._lent += 1
        array = np.frombuffer(block, np.uint8, size)
        weakref.finalize(array, self._take_back, block)
        return array

    def _take_back(self, block: mmap.mmap) -> None:
        with self._lock:
            self._lent -= 1
            self._spare = [*self._spare[-_SPARE_BLOCKS:], block] if self._lent else []


def _mapped(size: int) -> mmap.mmap:
    block = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


_BLOCKS, _LARGE, _SPARE_BLOCKS = _Blocks(), 1 << 19, 4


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


def as_arrow(numbers: Array) -> pa.Array:
    """Return a flat array of numbers as Arrow's, without copying."""
    buffers = [None, pa.py_buffer(numbers)]
    return pa.Array.from_buffers(_arrow_type(numbers.dtype), len(numbers), buffers, 0)


_arrow_type = functools.cache(pa.from_numpy_dtype)
