"""Keep a bare kernel's machine code on disk, and call it without importing numba.

numba compiles, LLVM links the result into this process, and ctypes calls it by numba's calling
convention: a place for the result, a place for an exception, then every argument flattened.
Where any of that may not hold, `linked` gives None, and numba runs the kernel as it does others.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import json
import os
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.temporary import temporary_beside

Signature = tuple[Any, ...]
"""For each argument: None, a scalar's type, an `_ArrayType` or a `_TupleType`."""

_DIGEST_BYTES = 32
_RETURNED = (0, -2)


class _ArrayType(NamedTuple):
    dtype: str
    dimensions: int
    layout: str


class _TupleType(NamedTuple):
    kind: Any
    fields: tuple[str, ...]
    members: Signature


class _Compiled(NamedTuple):
    symbol: str
    needs: list[str]
    """The functions that it calls and does not hold."""
    code: bytes


def flatten(arguments: tuple[Any, ...], words: list[Any]) -> Signature:
    """Append what a call passes for these arguments, and return their types."""
    signature: list[Any] = []
    for each in arguments:
        if isinstance(each, np.ndarray):
            words += 0, 0, each.size, each.itemsize, address_of(each), *each.shape, *each.strides
            signature.append(_array_type(each.dtype, each.ndim, each.flags.c_contiguous))
        elif isinstance(each, tuple):
            kind: Any = type(each)
            signature.append(_TupleType(kind, kind._fields, flatten(each, words)))
        else:
            words.append(each.item() if isinstance(each, np.generic) else each or 0)
            signature.append(None if each is None else type(each))
    return tuple(signature)


def address_of(array: Array) -> int:
    try:
        # This takes a third of the time, but only for an array that can be written.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


@functools.cache
def _array_type(dtype: np.dtype[Any], dimensions: int, contiguous: bool) -> _ArrayType:
    return _ArrayType(dtype.str, dimensions, "C" if contiguous else "A")


class LinkedKernel:
    """A kernel's code for one signature, linked into this process."""

    def __init__(self, compiled: _Compiled, function: Any, signature: Signature) -> None:
        import llvmlite.binding as llvm

        self._engine = _engine()
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
        self._engine.finalize_object()
        places = [ctypes.c_void_p] * 2
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *places, *_c_types(signature))
        self._call = prototype(self._engine.get_function_address(compiled.symbol))
        self._name, self._returns = function.__name__, function.__annotations__["return"]
        self._slots = (ctypes.c_double if self._returns is float else ctypes.c_int64) * 2

    def __call__(self, words: list[Any]) -> Any:
        slots = self._slots()
        if self._call(slots, ctypes.addressof(slots) + 8, *words) not in _RETURNED:
            # Nothing else raises in a bare kernel, and this only under NUMBA_BOUNDSCHECK.
            raise IndexError(f"{self._name} went beyond an array")
        return self._returns and slots[0]


def linked(
    function: Any, digest: str, signature: Signature, jitted: Callable[[], Any]
) -> LinkedKernel | None:
    """Load the function's code or, failing that, compile and store it."""
    # On Windows, only numba can tell LLVM where the C library is.
    if os.name != "posix" or sys.maxsize < 2**32:
        return None
    import llvmlite.binding as llvm

    returns, source = function.__annotations__["return"], Path(function.__code__.co_filename)
    key = hashlib.sha256(repr((digest, returns, signature, _target())).encode()).hexdigest()
    paths = [folder / f"{function.__name__}-{key[:32]}.kernel" for folder in _folders(source)]
    if not (compiled := next(filter(None, (_read(path, source) for path in paths)), None)):
        if not (compiled := _compile(jitted(), returns, signature)):
            return None
        any(_write(path, compiled) for path in paths)
    if not all(map(llvm.address_of_symbol, compiled.needs)):
        return None
    return LinkedKernel(compiled, function, signature)


def _c_types(signature: Signature) -> Iterator[Any]:
    for each in signature:
        if isinstance(each, _ArrayType):
            yield from [ctypes.c_int64] * (5 + 2 * each.dimensions)
        elif isinstance(each, _TupleType):
            yield from _c_types(each.members)
        else:
            yield np.ctypeslib.as_ctypes_type(each or np.int64)


def _engine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@functools.cache
def _target() -> tuple[Any, ...]:
    """Describe the compiler, its settings, and the processor that it would compile for."""
    import llvmlite
    import llvmlite.binding as llvm

    # The first engine also makes the C library's functions known to LLVM.
    _engine()
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    named = settings.get("NUMBA_CPU_NAME")
    host = []
    if not (named == "generic" or (named and "NUMBA_CPU_FEATURES" in settings)):
        host = [llvm.get_host_cpu_name()]
        with contextlib.suppress(RuntimeError):
            host.append(llvm.get_host_cpu_features().flatten())
    # Asking the installer's records for numba's version would take as long as a small job.
    numba: Any = importlib.util.find_spec("numba")
    versions = (
        sys.version,
        np.__version__,
        llvmlite.__version__,
        Path(numba.origin).with_name("_version.py").read_bytes(),
    )
    return versions, llvm.get_process_triple(), host, sorted(settings.items())


def _folders(source: Path) -> list[Path]:
    """These are the places that numba uses, but here one that cannot be written is still read."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders = [Path(chosen) / "hideleaf"]
    else:
        folders = [source.with_name("__pycache__")]
    with contextlib.suppress(RuntimeError):
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hideleaf"))
    return folders


def _read(path: Path, source: Path) -> _Compiled | None:
    """This code will run, so only root, this user or the owner of its source may have made it."""
    try:
        # In a shared folder, a pipe with this name would otherwise hold the job up for ever.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            found, trusted = os.fstat(file.fileno()), (0, os.geteuid(), source.stat().st_uid)
            open_to_others = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
            if found.st_uid not in trusted or open_to_others or not stat.S_ISREG(found.st_mode):
                return None
            digest, content = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    if digest != _digest(path, content):
        return None
    header, _, code = content.partition(b"\n")
    symbol, needs = json.loads(header)
    return _Compiled(symbol, needs, code)


def _write(path: Path, compiled: _Compiled) -> bool:
    content = json.dumps(compiled[:2]).encode() + b"\n" + compiled.code
    try:
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
        with temporary_beside(path) as temporary:
            temporary.write_bytes(_digest(path, content) + content)
            # It holds no data, and an image is often built by one user and run by another.
            temporary.chmod(0o644)
            temporary.replace(path)
    except (OSError, HideleafError):
        return False
    return True


def _digest(path: Path, content: bytes) -> bytes:
    """With the name in it, one kernel's file cannot pass for another's."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _compile(dispatcher: Any, returns: Any, signature: Signature) -> _Compiled | None:
    import llvmlite.binding as llvm
    from numba import types

    arguments = tuple(map(_numba_type, signature))
    dispatcher.compile((_numba_type(returns) if returns else types.none)(*arguments))
    result = dispatcher.overloads[arguments]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    symbol = result.fndesc.mangled_name
    if len(list(module.get_function(symbol).arguments)) != 2 + len(list(_c_types(signature))):
        return None
    declared = [each.name for each in module.functions if each.is_declaration]
    needs = [name for name in declared if not name.startswith("llvm.")]
    return _Compiled(symbol, needs, result.library.serialize_using_object_code()[2][0])


def _numba_type(described: Any) -> Any:
    from numba import from_dtype, types

    if isinstance(described, _ArrayType):
        return types.Array(from_dtype(np.dtype(described.dtype)), *described[1:])
    if isinstance(described, _TupleType):
        return types.BaseTuple.from_types(list(map(_numba_type, described.members)), described.kind)
    return from_dtype(np.dtype(described)) if described else types.none
