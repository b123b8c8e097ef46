"""The analyst's and the sender's tokens. The database holds only their digests."""

import hmac
from pathlib import Path
from typing import Literal

from hideleaf.core.bearer import new_token, token_digest
from hideleaf.service.store import Store
from hideleaf.spec.output import replacing

Role = Literal["analyst", "sender"]
ROLES: tuple[Role, ...] = "analyst", "sender"


class Tokens:
    """Checks bearer tokens. None is accepted until `issue` is called."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._digests: dict[str, str] = {}
        self.known: dict[str, str] = {}
        """The tokens that were just made, or that the store's folder holds."""

    def issue(self, renew: bool) -> bool:
        """Make the tokens if there are none, or with `renew`. Return whether they were made."""
        with self._store.database.writing() as connection:
            stored = None if renew else self._store.note(connection, "tokens")
            if stored is None:
                self.known = {role: new_token() for role in ROLES}
                for role in ROLES:
                    if path := self.file(role):
                        with replacing(path, private=True) as temporary:
                            temporary.write_bytes(f"{self.known[role]}\n".encode())
            digests = stored or {role: token_digest(token) for role, token in self.known.items()}
            self._store.set_note(connection, "tokens", digests)
        self._digests = digests
        for role in ROLES:
            if (path := self.file(role)) and path.is_file():
                token = path.read_text("ascii", "replace").strip()
                self.known |= {role: token} if self.admits(role, token) else {}
        return stored is None

    def admits(self, role: Role, token: str) -> bool:
        return hmac.compare_digest(token_digest(token), self._digests.get(role, ""))

    def file(self, role: Role) -> Path | None:
        folder = self._store.database.folder
        return folder / f"{role}.token" if folder else None
