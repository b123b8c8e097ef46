"""Outputs that appear whole or not at all."""

import contextlib
import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import KEY_FILE_PREFIX
from hideleaf.spec.temporary import can_write_in, naming, temporary_beside

PathName = str | os.PathLike[str]
_CHART_SUFFIXES = (".png", ".svg", ".pdf")


def is_url(location: object) -> bool:
    return isinstance(location, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", location))


def check_output(
    output: PathName, inputs: Iterable[object] = (), beside: Iterable[PathName | None] = ()
) -> Path:
    """Refuse, before any work, an output that cannot be written or would destroy an input.

    `beside` are the job's other files, which need not exist yet.
    """
    path = Path(output)
    if is_url(output):
        raise HideleafError("only `protect` writes to a URL; name a file on this machine")
    if str(output) == "-" or (path.exists() and not path.is_file()):
        raise HideleafError(f"the output {output} must be the name of an ordinary file")
    if any(other and Path(other).resolve() == path.resolve() for other in beside):
        raise HideleafError(f"the output {output} is the ledger, or another output; name another")
    if not path.parent.is_dir():
        raise HideleafError(f"the folder for {output} does not exist; create it first")
    if not can_write_in(path.parent):
        raise HideleafError(f"the folder for {output} is read-only, or not yours; name another")
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(len(KEY_FILE_PREFIX)) == KEY_FILE_PREFIX:
                raise HideleafError(f"{output} is a key, and is never overwritten; name another")
        places = [path, *path.absolute().parents]
        if any(place.samefile(other) for other in _paths(inputs) for place in places):
            raise HideleafError(f"the output {output} is also an input; name another")
    return path


def check_chart(output: PathName | None, inputs: Iterable[object] = ()) -> None:
    """Check a chart's name as `check_output` does, and its format. None is no chart."""
    if output is not None and check_output(output, inputs).suffix.lower() not in _CHART_SUFFIXES:
        name = Path(output).name
        raise HideleafError(f"a chart's name must end in .png, .svg or .pdf, unlike {name}")


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for item in inputs:
        if isinstance(item, str | os.PathLike):
            found = [item] if os.path.exists(item) else glob.glob(str(item), recursive=True)  # noqa: PTH110, PTH207
            yield from filter(Path.exists, map(Path, found))
        elif isinstance(item, list | tuple):
            yield from _paths(item)


@contextlib.contextmanager
def replacing(output: PathName, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty private file, which takes the output's name if the block ends well.

    It then gets the permissions of the file that it replaces, or else the usual ones, unless it is
    to stay `private`. Other writers of this output wait meanwhile.
    """
    path = check_output(output)
    with temporary_beside(path) as temporary:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        # Some file systems have no permissions.
        with contextlib.suppress(OSError):
            if not private:
                _give_permissions(temporary, path)
        temporary.replace(path)
        sync_folder(path.parent)


def _give_permissions(temporary: Path, path: Path) -> None:
    if not path.exists():
        # Python can ask for the umask only by changing it, which other threads would feel.
        with temporary_beside(path, 0o666) as usual:
            shutil.copymode(usual, temporary)
        return
    old = path.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(temporary, owner, group)
    if temporary.stat().st_gid != old.st_gid:
        temporary.chmod(old.st_mode & 0o707)
        return
    # Unlike `copymode`, this brings the access control list along.
    shutil.copystat(path, temporary)
    os.utime(temporary)


def sync_folder(folder: Path) -> None:
    """Make a new name outlast a power cut, on the systems that let a folder be opened."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        os.fsync(descriptor)


def behind_link(file: PathName) -> Path:
    """Return what to change in place. Replacing a link would leave its file as it was."""
    return Path(file).resolve() if Path(file).is_symlink() else Path(file)


def write_secret(output: PathName, content: bytes) -> None:
    """Create a file that only its owner can read. An existing file is never replaced."""
    try:
        descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise HideleafError(f"{output} exists, and a key never overwrites; name another") from None
    try:
        with naming(output), os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        Path(output).unlink()
        raise
    sync_folder(Path(output).parent)
