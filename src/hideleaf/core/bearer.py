"""Bearer tokens, as servers make them and as clients are given them."""

import hashlib
import os
import re
import secrets

from hideleaf.spec.errors import HideleafError


def new_token() -> str:
    return secrets.token_hex(32)


def is_token(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", text))


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def given_token(token: str | None, holder: str) -> str:
    """Return `token=`, or else $HIDELEAF_TOKEN, or else nothing. `holder` is the file to name."""
    token = (token or os.environ.get("HIDELEAF_TOKEN", "")).strip()
    # Anything else, such as a key file named by mistake, must not go to the server.
    if token and not is_token(token):
        raise HideleafError(f"this is not a token; give what {holder} holds")
    return token
