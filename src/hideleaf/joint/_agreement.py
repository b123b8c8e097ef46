"""The file that all parties share: who takes part, where, and what is to be computed."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hideleaf.core.settings_file import ListedValue, Settings, read_settings
from hideleaf.joint._identity import read_certificate, read_party_key
from hideleaf.joint._links import Address, Roster
from hideleaf.spec.canonical import fold, fold_label
from hideleaf.spec.errors import MismatchError, PlanError
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

AGREEMENT_FORMAT = 1
DEFAULT_TIMEOUT = 120.0
MAX_VALUES = 1000
_FOR_CART = {"numbers", "edges", "min_rows"}
_HOST_AND_PORT = re.compile(
    r"((?P<name>([\w-]{1,63}\.)*[\w-]{1,63}\.?)|\[(?P<ipv6>[\da-fA-F:]{2,39})\]):(?P<port>\d{1,5})",
    re.ASCII,
)


class Party(Settings):
    certificate: str
    address: str | None = None
    data: bool = True


class MineTerms(Settings):
    min_support: float = Field(gt=0, le=1)
    min_confidence: float = Field(0.5, ge=0, le=1)
    max_size: int | None = Field(None, ge=2)


class TreeTerms(Settings):
    label: str
    columns: list[str] = Field(min_length=1, max_length=100)
    depth: int = Field(3, ge=1, le=10)
    values: dict[str, list[ListedValue]] = Field(default_factory=dict)
    share_values: bool = False
    method: Literal["id3", "cart"] = "id3"
    numbers: list[str] = Field(default_factory=list)
    edges: dict[str, Annotated[list[float], Field(min_length=1, max_length=MAX_VALUES)]] = Field(
        default_factory=dict
    )
    min_rows: int = Field(20, ge=1, le=1_000_000)

    @property
    def names(self) -> list[str]:
        return [*self.columns, self.label]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.names if name not in self.numbers]

    def key(self, name: str, value: str) -> str:
        return fold_label(value) if name == self.label else fold(value)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if len(set(map(fold, self.names))) < len(self.names):
            raise ValueError("a name comes twice among `columns` and `label`")
        for name, values in self.values.items():
            if name not in self.categories:
                raise ValueError(
                    f"{name!r} has `values`, but is not in `columns` or the `label`, or is a number"
                )
            if not 0 < len(values) == len({self.key(name, value) for value in values}):
                raise ValueError(f"the `values` of {name!r} are empty, or hold one twice")
        unlisted = [name for name in self.names if name not in self.values | self.edges]
        if unlisted and not self.share_values:
            setting = "edges" if unlisted[0] in self.numbers else "values"
            raise ValueError(
                f"list the `{setting}` of {unlisted[0]!r}, or set share_values = true to let each "
                "owner tell the others which values it holds"
            )
        return self

    @model_validator(mode="after")
    def _suits_its_method(self) -> Self:
        if self.method == "id3" and (given := sorted(self.model_fields_set & _FOR_CART)):
            raise ValueError(f'`{given[0]}` goes with method = "cart"')
        if strays := [name for name in self.numbers if name not in self.columns]:
            raise ValueError(f"{strays[0]!r} is in `numbers`, but not in `columns`")
        for name, edges in self.edges.items():
            if name not in self.numbers:
                raise ValueError(f"{name!r} has `edges`, but is not in `numbers`")
            if edges != sorted(set(edges)):
                raise ValueError(f"the `edges` of {name!r} must rise strictly")
        return self


class Agreement(Settings):
    format: Literal[1]
    parties: dict[str, Party]
    mine: MineTerms | None = None
    tree: TreeTerms | None = None


@dataclass(frozen=True)
class Membership:
    agreement: Agreement
    roster: Roster
    owners: list[int]
    """The ids of the two parties that hold data."""


def join(
    path: PathName, task: Literal["mine", "tree"], key: PathName, listen: str | None, timeout: float
) -> Membership:
    """Read an agreement as the party that holds `key`."""
    require_range("timeout", timeout, 1, 86_400)
    agreement = read_settings(path, Agreement, "agreement", AGREEMENT_FORMAT)
    if (terms := getattr(agreement, task)) is None:
        raise PlanError(f"{path} has no [{task}] table; add one")
    parties = {
        name: each for name, each in agreement.parties.items() if each.data or task == "tree"
    }
    owners = [pid for pid, party in enumerate(parties.values()) if party.data]
    if task == "tree" and (len(parties), len(owners)) != (3, 2):
        raise PlanError(
            f"{path}: a tree needs two owners and a third party with data = false, because "
            "secret sharing between only two gives no privacy at all; name those three"
        )
    if len(owners) != 2:
        raise PlanError(f"{path}: mining takes two parties that hold data; name two")
    certificates = [read_certificate(Path(path).parent / p.certificate) for p in parties.values()]
    if len(set(certificates)) < len(certificates):
        raise PlanError(f"{path}: two parties have one certificate; give each its own")
    if (own := read_party_key(Path(key))[1]) not in certificates:
        raise MismatchError(f"{key} belongs to no party of this task in {path}; give your own key")
    addresses = [
        _address(party.address, f"the `address` of {name} in {path}")
        for name, party in list(parties.items())[:-1]
    ]
    pid = certificates.index(own)
    if listen and pid < len(addresses):
        addresses[pid] = _address(listen, "`listen=`")
    # Terms that need no later setting keep their digest, so that parties can upgrade one by one.
    unused = {"method", *_FOR_CART} if getattr(terms, "method", None) == "id3" else None
    agreed = [task, terms.model_dump(exclude=unused), owners, [each.hex() for each in certificates]]
    digest = hashlib.sha256(canonical_json(agreed)).hexdigest()
    roster = Roster(list(parties), certificates, addresses, pid, Path(key), digest, timeout)
    return Membership(agreement, roster, owners)


def _address(text: str | None, what: str) -> Address:
    found = _HOST_AND_PORT.fullmatch((text or "").strip())
    if not (found and 0 < int(found["port"]) < 1 << 16):
        raise PlanError(f"{what} must be HOST:PORT, such as 127.0.0.1:7001")
    return found["name"] or found["ipv6"], int(found["port"])
