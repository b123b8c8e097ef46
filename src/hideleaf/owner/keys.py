"""Find the key that a command is to use."""

import os
from dataclasses import dataclass
from pathlib import Path

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName

KEY_VARIABLE = "HIDELEAF_KEY_FILE"

KeyLike = PathName | bytes | Key | None


def require_key(key: KeyLike, option: str = "`key=`") -> Key:
    """Return the given key, or else the one that the environment names."""
    if isinstance(key, Key):
        return key
    if isinstance(key, bytes):
        return Key(key)
    path = key or os.environ.get(KEY_VARIABLE)
    if not path:
        raise HideleafError(
            f"hashed columns need the owner's key, as does a link: pass `key=` or set "
            f"{KEY_VARIABLE} (`hideleaf keygen -o KEY` makes a new one)"
        )
    try:
        return Key.read(path)
    except OSError as error:
        # What was given may be the secret itself in place of its path, so it is not repeated.
        place = option if key else KEY_VARIABLE
        raise HideleafError(
            f"the key file cannot be read ({str(error.strerror).lower()}); give its path in {place}"
        ) from None


@dataclass(frozen=True)
class KeygenResult:
    """Where `keygen` wrote the key."""

    output: Path
    check: str | None = None
    """Of a derived link key: a name for it that is no secret, for its owners to compare."""
