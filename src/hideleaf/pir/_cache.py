"""What a reader keeps between fetches: pinned publishers, and each library's index and hint.

Nothing here depends on which documents or words were asked for.
"""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from hideleaf.pir._manifest import Manifest, PartDescriptor, read_manifest
from hideleaf.pir._patches import apply_patch
from hideleaf.pir._wire import PARTS, ServerLink
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.headers import read_header, write_header
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, replacing
from hideleaf.spec.temporary import locked

_PIN_KIND, _PIN_FORMAT = "publisher pin", 1
_MANIFEST, _SEARCH_PREFIX = "manifest.json", "search-"


def parse_fingerprint(typed: str) -> str:
    fingerprint = re.sub(r"[\s:]", "", typed).lower()
    if not re.fullmatch("[0-9a-f]{64}", fingerprint):
        raise HideleafError("`publisher=` takes a fingerprint: 64 hexadecimal digits")
    return fingerprint


class Cache:
    def __init__(self, folder: PathName | None) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hideleaf"
        self._folder = Path(folder or os.environ.get("HIDELEAF_CACHE") or usual) / "pir"

    def check_publisher(self, servers: Sequence[str], signer: str, expected: str | None) -> None:
        """Require the signer `expected`, or else trust on first use. Pin it for each server."""
        if expected and signer != expected:
            raise MismatchError(f"the library is signed by {signer}, but `publisher=` differs")
        folder = self._subfolder("pins")
        pins = [folder / f"{_digest(server)}.json" for server in servers]
        with locked(folder):
            _pin(pins, signer, expected)

    def index_and_hint(
        self, link: ServerLink, manifest: Manifest, signed: bytes, search: bool
    ) -> tuple[bytes, bytes]:
        """Refuse an old manifest, and otherwise update the cached index and hint to it."""
        if manifest.expires is not None and manifest.expires < time.time():
            raise MismatchError("the library's manifest has expired; its publisher must update it")
        folder, prefix = self._library(manifest), _SEARCH_PREFIX if search else ""
        with locked(folder):
            seen = {each: _earlier(folder, each, manifest) for each in ("", _SEARCH_PREFIX)}
            wanted, hint = manifest.describing(search), None
            index = _kept(link, folder / f"{prefix}index", wanted.index)
            path = folder / f"{prefix}hint"
            if wanted.hint and not (hint := _cached(path, wanted.hint)):
                hint = _patched(link, path, seen[prefix], wanted) or _download(link, wanted.hint)
                _store(path, hint)
            _store(folder / f"{prefix}{_MANIFEST}", signed)
        return index, hint or b""

    def long_list(self, link: ServerLink, manifest: Manifest) -> bytes:
        assert manifest.extras.long_list
        with locked(folder := self._library(manifest)):
            return _kept(link, folder / "long-list", manifest.extras.long_list)

    def _library(self, manifest: Manifest) -> Path:
        return self._subfolder(_digest(manifest.publisher + manifest.seed))

    def _subfolder(self, name: str) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self._folder / name).mkdir(exist_ok=True)
        return self._folder / name


def _pin(pins: Sequence[Path], signer: str, expected: str | None) -> None:
    if not expected:
        known = {_read_pin(pin) for pin in pins if pin.exists()}
        if known - {signer}:
            raise MismatchError(
                f"the library is signed by {signer}, not by the publisher first seen at this "
                "address; if the publisher confirms the change, pass it in `publisher=`"
            )
        if not known:
            log.warning(f"trusting the publisher {signer} from now on; compare it with theirs")
    content = write_header(_PIN_KIND, _PIN_FORMAT, {"publisher": signer}).encode()
    for pin in pins:
        _store(pin, content)


def _earlier(folder: Path, prefix: str, manifest: Manifest) -> Manifest | None:
    """Return the manifest that was last used, and refuse to go back from it."""
    if not (path := folder / f"{prefix}{_MANIFEST}").exists():
        return None
    last = read_manifest(path.read_bytes(), str(path))
    if manifest.version <= last.version and manifest != last:
        raise MismatchError(
            f"the server offers a version {manifest.version} of the library, but a later "
            f"or different version {last.version} has been seen; if the publisher did go "
            f"back, delete {folder}"
        )
    return last


def _kept(link: ServerLink, path: Path, part: PartDescriptor) -> bytes:
    if not (content := _cached(path, part)):
        _store(path, content := _download(link, part))
    return content


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _read_pin(path: Path) -> str:
    return str(read_header(path.read_bytes(), _PIN_KIND, _PIN_FORMAT, str(path))["publisher"])


def _store(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as temporary:
            temporary.write_bytes(content)


def _cached(path: Path, part: PartDescriptor) -> bytes | None:
    content = path.read_bytes() if path.exists() else b""
    return content if part.matches(content) else None


def _download(link: ServerLink, part: PartDescriptor) -> bytes:
    content = link.request(PARTS + part.sha256, None, part.size)
    if not part.matches(content):
        raise MismatchError(f"{link.name} sent a stale or altered hint or index; nothing was asked")
    return content


def _patched(
    link: ServerLink, path: Path, last: Manifest | None, manifest: Manifest
) -> bytes | None:
    """Return the new hint, if the listed patches lead to it from the one that is held."""
    if not (last and last.hint and manifest.hint):
        return None
    behind = manifest.version - last.version
    if not (0 < behind <= len(manifest.patches) and (hint := _cached(path, last.hint))):
        return None
    with contextlib.suppress(ValueError):
        for part in manifest.patches[-behind:]:
            hint = apply_patch(manifest.make_scheme(), hint, _download(link, part))
    return hint if manifest.hint.matches(hint) else None
