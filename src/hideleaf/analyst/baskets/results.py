"""Itemsets and rules as users get them, and the file that holds them. Standard library only."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hideleaf.core.intervals import Interval
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import PathName, replacing

RULES_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Itemset:
    """A frequent set of items, with its support."""

    items: list[str]
    support: float
    sigma: float
    """The standard error that randomization adds: 0 for clear baskets."""
    interval: Interval
    discoverable: bool
    """False below the lowest discoverable support, where noise alone may be the cause."""


@dataclass(frozen=True, slots=True)
class Rule:
    """An association rule: baskets with the antecedent tend to hold the consequent."""

    antecedent: list[str] = field(metadata={"json": "if"})
    consequent: list[str] = field(metadata={"json": "then"})
    support: float
    confidence: float
    confidence_interval: Interval
    lift: float
    lift_interval: Interval
    discoverable: bool


_RULE_KEYS = {part.name: part.metadata.get("json", part.name) for part in dataclasses.fields(Rule)}


def write_rules(
    output: PathName, rules: Sequence[Rule], names: Mapping[str, str], about: Mapping[str, Any]
) -> None:
    stored = [{key: getattr(rule, name) for name, key in _RULE_KEYS.items()} for rule in rules]
    text = write_header("rules", RULES_FORMAT, {**about, "names": names, "rules": stored})
    with replacing(output) as temporary:
        temporary.write_bytes(text.encode() + b"\n")


def read_rules(path: PathName) -> tuple[list[Rule], dict[str, str]]:
    """Return a file's rules, best first, and its items' labels."""
    with Path(path).open("rb") as file:
        start = file.read(64)
        if not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            raise StoredFileError(f"{path} is not a rules file; make one with `hideleaf mine -o`")
        content = start + file.read()
    if b'"itemsets"' in content and b'"digest"' not in content:
        raise StoredFileError(f"{path} is what `mine --json` prints; save rules with `mine -o`")
    header = read_header(content, "rules", RULES_FORMAT, str(path))
    try:
        return [_rule(stored) for stored in header["rules"]], dict(header["names"])
    except (KeyError, TypeError, ValueError):
        raise damaged(str(path)) from None


def _rule(stored: Mapping[str, Any]) -> Rule:
    values = {name: stored[key] for name, key in _RULE_KEYS.items()}
    for name in ("confidence_interval", "lift_interval"):
        values[name] = tuple(values[name])
    return Rule(**values)
