"""Write fetched documents. An id may come from the publisher, and never leads out of the folder."""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import quote

from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, check_output, replacing

# What some system forbids or treats specially, and names that would be hidden.
_UNSAFE_PART = re.compile(
    r'^$|^\.|[. ]$|[\x00-\x1f\x7f\\:*?"<>|]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE
)
_MAX_PART_BYTES, _MAX_PATH_BYTES = 255, 800


def names_a_folder(output: PathName, asked: int) -> bool:
    """Decide, and refuse what cannot be written, before anything is asked of a server."""
    path = Path(output)
    if not (asked > 1 or path.is_dir() or os.fspath(output).endswith(("/", os.sep))):
        check_output(path)
        return False
    if path.exists() and not path.is_dir():
        raise HideleafError(f"{output} is a file, but several documents need a folder; name one")
    if not path.parent.is_dir():
        raise HideleafError(f"the folder that would hold {output} does not exist; create it first")
    return True


def save(
    documents: Mapping[str, bytes], output: PathName, folder: bool, typed: Collection[str]
) -> dict[str, Path]:
    """In a folder, only an id that the reader `typed` may replace a file that differs."""
    path = Path(output)
    paths = _paths(documents, path, typed) if folder else dict.fromkeys(documents, path)
    for name, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(documents[name])
    return paths


def _paths(documents: Mapping[str, bytes], folder: Path, typed: Collection[str]) -> dict[str, Path]:
    """An id is its own path where that is safe, even on a disk that ignores letter case."""
    paths, files, folders = {}, set[str](), set[str]()
    for name, content in documents.items():
        parts = name.split("/")
        *above, whole = (fold("/".join(parts[: k + 1])) for k in range(len(parts)))
        clashes = whole in files or whole in folders or not files.isdisjoint(above)
        usable = not clashes and _is_safe(name, folder)
        if usable and (name in typed or not _has_other_content(folder / name, content)):
            files.add(whole)
            folders.update(above)
            paths[name] = folder / name
        else:
            readable = quote(name, safe="").replace(".", "%2E")[:100]
            paths[name] = folder / f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return paths


def _has_other_content(path: Path, content: bytes) -> bool:
    return path.exists() and (path.stat().st_size != len(content) or path.read_bytes() != content)


def _is_safe(name: str, folder: Path) -> bool:
    parts = name.split("/")
    if len(name.encode()) > _MAX_PATH_BYTES or any(
        _UNSAFE_PART.search(part) or len(part.encode()) > _MAX_PART_BYTES for part in parts
    ):
        return False
    above = (folder.joinpath(*parts[:k]) for k in range(1, len(parts)))
    return not ((folder / name).is_dir() or any(p.is_symlink() or p.is_file() for p in above))
