"""Find the key that a command is to use."""

import os
from dataclasses import dataclass
from pathlib import Path

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName

KEY_VARIABLE = "HIDELEAF_KEY_FILE"

KeyLike = PathName | bytes | Key | None


def require_key(key: KeyLike) -> Key:
    """Return the given key, or else the one that the environment names."""
    if isinstance(key, Key):
        return key
    if isinstance(key, bytes):
        return Key(key)
    path = key or os.environ.get(KEY_VARIABLE)
    if not path:
        raise HideleafError(
            f"hashed columns need the owner's key: pass `key=` or set {KEY_VARIABLE} "
            "(`hideleaf keygen -o KEY` makes a new one)"
        )
    try:
        return Key.read(path)
    except OSError as error:
        # What was given may be the secret itself in place of its path, so it is not repeated.
        raise HideleafError(
            f"the key file cannot be read ({str(error.strerror).lower()}); "
            f"give its path in `key=` or {KEY_VARIABLE}"
        ) from None


@dataclass(frozen=True)
class KeygenResult:
    """Where `keygen` wrote the key."""

    output: Path
