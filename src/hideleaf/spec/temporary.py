"""Locks, and the private temporary files that they guard.

A file's lock is an empty hidden file beside it, which the system unlocks when its holder ends in
any way. Each temporary file is named after a lock that its writer holds. So one whose lock is free
was left by a kill, and the next writer in that folder removes it. `filelock` would do for the lock
alone, but `edge` saves its models with nothing installed.
"""

import contextlib
import errno
import hashlib
import io
import os
import platform
import re
import secrets
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log

_PREFIX, _LOCK_SUFFIX = ".hideleaf-", ".lock.part"
_TEMPORARY = re.compile(r"(\.hideleaf-[0-9a-f]{16})\.([0-9a-f]{16})\.[0-9a-f]{16}\.part")
_FAULTS_OF_WRITING = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS
_SECONDS_BETWEEN_TRIES, _TRIES_BEFORE_A_NOTICE = 0.02, 50

_held: set[tuple[int, int, str]] = set()
"""The locks that are held here, each with its process and thread."""


def can_write_in(folder: Path) -> bool:
    return os.access(folder, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


@contextlib.contextmanager
def locked(file: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other thread or process writes this file, which need not exist.

    Whoever changes a file in place holds this from before reading it. The holder may lock it again.
    """
    path = Path(file).absolute()
    lock = path.parent / (_stem(path) + _LOCK_SUFFIX)
    holder = os.getpid(), threading.get_ident(), os.path.realpath(lock)
    if holder in _held or not can_write_in(path.parent):
        yield
        return
    with contextlib.ExitStack() as stack:
        with naming(file):
            _wait_for(lock, stack, file)
        stack.callback(_held.discard, holder)
        _held.add(holder)
        _clear_up(path.parent, _stem(path))
        yield


@contextlib.contextmanager
def temporary_beside(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Lock `path`, and yield an empty file in its folder. A failure to write that names `path`."""
    temporary = _temporary_name(path)
    with naming(path), locked(path):
        try:
            temporary.touch(mode, exist_ok=False)
            yield temporary
        finally:
            _remove(temporary)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder in the system's place for temporary files."""
    path = Path(tempfile.gettempdir(), secrets.token_hex(16))
    folder = _temporary_name(path)
    with naming(_scratch_place()), locked(path):
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            _remove(folder)


def scratch_file() -> IO[bytes]:
    """Return a file with no name, which the system removes even if the process is killed."""
    with naming(_scratch_place()), tempfile.TemporaryFile() as file:
        return io.BufferedRandom(_ScratchFile(os.dup(file.fileno()), "r+"))


class _ScratchFile(io.FileIO):
    def write(self, content: Any, /) -> int:
        with naming(_scratch_place()):
            return super().write(content)


def _scratch_place() -> str:
    return f"{tempfile.gettempdir()} (the folder for temporary files, which $TMPDIR sets)"


@contextlib.contextmanager
def naming(place: str | os.PathLike[str]) -> Iterator[None]:
    """Name this place in a failure to write that names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        # Arrow's errors have the file's name in their text.
        ours = _PREFIX in str(error.filename or error)
        if error.errno and (ours or (not error.filename and error.errno in _FAULTS_OF_WRITING)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(place)) from None
        raise


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _stem(path: Path) -> str:
    # Some disks ignore letter case.
    return _PREFIX + _digest(path.name.casefold())


def _temporary_name(path: Path) -> Path:
    return path.with_name(f"{_stem(path)}.{_digest(platform.node())}.{secrets.token_hex(8)}.part")


def _wait_for(lock: Path, stack: contextlib.ExitStack, file: object) -> None:
    tries = 0
    try:
        while not _try_lock(lock, stack):
            if (tries := tries + 1) == _TRIES_BEFORE_A_NOTICE:
                log.warning("waiting for another job that is writing %s", file)
            time.sleep(_SECONDS_BETWEEN_TRIES)
    except OSError as error:
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            stack.callback(_remove, lock)
            log.warning("the disk of %s has no locks; let only one job write it at a time", file)
        elif isinstance(error, PermissionError) and lock.exists():
            raise HideleafError(
                f"another user's job is writing {file}; try again later or, if that job was "
                f"killed, delete {lock}"
            ) from None
        else:
            raise


def _try_lock(lock: Path, stack: contextlib.ExitStack) -> bool:
    """Take the lock if it is free, until `stack` is closed."""
    with contextlib.ExitStack() as taken:
        try:
            if sys.platform == "win32":
                # Windows deletes this file when it is closed.
                taken.callback(os.close, os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
            else:
                import fcntl

                descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                taken.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder may have removed this file since it was opened.
                if not _is_at(descriptor, lock):
                    return False
                taken.callback(_remove, lock)
        except (BlockingIOError, FileExistsError):
            return False
        stack.push(taken.pop_all())
    return True


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _clear_up(folder: Path, own_stem: str) -> None:
    """Remove what killed writers left. The lock of `own_stem` has just been taken."""
    with contextlib.suppress(OSError):
        for found in filter(None, map(_TEMPORARY.fullmatch, os.listdir(folder))):  # noqa: PTH208
            name, stem, machine = found.group(0, 1, 2)
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                # On a shared disk, another machine's locks may not show here.
                if stem == own_stem or (
                    machine == _digest(platform.node())
                    and _try_lock(folder / (stem + _LOCK_SUFFIX), stack)
                ):
                    _remove(folder / name)


def _remove(path: Path) -> None:
    """A failure here would hide the one that matters, and the next writer tries again."""
    with contextlib.suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
