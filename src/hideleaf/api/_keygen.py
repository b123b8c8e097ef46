"""Make a key."""

from pathlib import Path

from hideleaf.owner.keys import KeygenResult
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName, write_secret


def keygen(output: PathName) -> KeygenResult:
    """Write a new secret key, readable by its owner only.

    Args:
        output: The file to write. An existing one is never replaced.

    Example:
        >>> import hideleaf
        >>> hideleaf.keygen("new.key").output.name
        'new.key'
    """
    write_secret(output, Key.generate().file_content())
    return KeygenResult(Path(output))
