"""The tokens of the owner and the researchers: a file for each, in a folder beside the ledger."""

from collections.abc import Iterable
from pathlib import Path

from hideleaf.core.bearer import is_token, new_token
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.output import replacing
from hideleaf.spec.temporary import locked


def token_files(ledger: Path, names: Iterable[str]) -> dict[str, Path]:
    return {name: ledger.parent / f"{ledger.stem}.tokens" / f"{name}.token" for name in names}


def issue_tokens(files: dict[str, Path]) -> dict[str, str]:
    """Return each name's token. One whose file is missing is made afresh."""
    tokens: dict[str, str] = {}
    for name, file in files.items():
        file.parent.mkdir(0o700, exist_ok=True)
        with locked(file):
            if not file.exists():
                with replacing(file, private=True) as temporary:
                    temporary.write_bytes(f"{new_token()}\n".encode())
        token = file.read_text("utf-8-sig", "replace").strip()
        if not is_token(token) or token in tokens.values():
            raise StoredFileError(f"{file} holds no token of its own; delete it to get a new one")
        tokens[name] = token
    return tokens
