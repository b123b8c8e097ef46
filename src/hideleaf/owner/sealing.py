"""Split a plan into its public and sealed halves, and join them again."""

import contextlib
import copy
import hashlib
import hmac
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hideleaf.core.plans import MARK_DIGITS, OwnerPlan, Plan, SealedPlan, parse_plan
from hideleaf.owner.keys import KeyLike, require_key
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.keys import Key
from hideleaf.spec.links import link_check
from hideleaf.spec.notices import log
from hideleaf.spec.seal import seal, unseal
from hideleaf.spec.tokens import HashedColumn
from hideleaf.spec.vocabulary import read_vocabulary

MAX_ADDED_COLUMNS = 64


class KeyedPlan:
    """A whole plan with its key, which only a plan that hashes or links needs."""

    link_key: Key | None = None
    """Set where rows are to be released with their link tokens."""

    def __init__(self, plan: Plan, key: Key | None, sealed: SealedPlan | None = None) -> None:
        self.plan, self.key = plan, key
        self.hashed = {
            name: HashedColumn(key, plan.scope, name, column.stored())
            for name, column in plan.hashed.items()
            if key
        }
        self.sealed = sealed or self._seal(key)
        vocabulary = read_vocabulary(self.sealed.stored)
        for column in self.hashed.values():
            column.vocabulary = vocabulary

    @classmethod
    def of_plan(cls, plan: Plan, key: KeyLike) -> "KeyedPlan":
        return cls(plan, require_key(key) if plan.hashed or plan.link else None)

    @classmethod
    def of_sealed(cls, sealed: SealedPlan, key: KeyLike, source: str) -> "KeyedPlan":
        """Of a joined plan, open the part that belongs to this key."""
        if sealed.owners:
            sealed = own_part(sealed, key := require_key(key), source).plan
        public = sealed.public
        columns = {
            name: column.stored()
            for name, column in public.columns.items()
            if column.shows != "tokens"
        }
        secret = None
        private: dict[str, Any] = {"columns": {}}
        if sealed.stored["sealed"]:
            secret = require_key(key)
            private = unseal(secret, sealed.stored["sealed"], sealed.stored["public"], source)
        settings = {"format": 1, "label": public.label, "task": public.task, **private}
        settings["weight"] = public.weight
        if public.period:
            settings["period"] = public.period
        if asked := public.questionnaire:
            settings["sampling"] = asked.sampling.stored()
        plan = parse_plan({**settings, "columns": columns | private["columns"]}, source)
        return cls(plan, secret, sealed)

    def linked(self, link_key: KeyLike) -> "KeyedPlan":
        """Return the plan as it makes a release, with a link key if and only if it has a link."""
        if not self.plan.link:
            if link_key is not None:
                raise HideleafError("`link_key=` goes with a plan that was drafted with `link=`")
            return self
        if not link_key:
            raise HideleafError(
                "this plan has a link; pass the key that the owners share in `link_key=` "
                "(`hideleaf keygen -o link.key` makes a new one)"
            )
        keyed = copy.copy(self)
        keyed.link_key = shared = require_key(link_key, "`link_key=`")
        if self.key and self.key.equals(shared):
            raise HideleafError(
                "`key=` and `link_key=` are one key, so the other owners could read your columns; "
                "make a key of your own with `hideleaf keygen`"
            )
        if set(map(fold, self.plan.link)) <= set(map(fold, self.plan.showing("text"))):
            log.warning(
                "the linked id is also kept in the clear, so the analyst can name each person in "
                "the other owners' columns too; to bring scores home, keep a number of your own"
            )
        link = {"check": link_check(shared), "as": list(self.plan.link.values())}
        keyed.sealed = replace(self.sealed, link=link)
        return keyed

    @property
    def min_counts(self) -> dict[str, int]:
        """The `min_count` of each field that has one."""
        counted = (column for column in self.hashed.values() if column.min_count > 1)
        return {level.field: column.min_count for column in counted for level in column.levels}

    def _seal(self, key: Key | None) -> SealedPlan:
        plan = self.plan
        columns = {
            name.strip(): column.stored()
            for name, column in plan.columns.items()
            if name not in self.hashed
        }
        for column in self.hashed.values():
            fields = [level.field for level in column.levels]
            hashed = {"method": "hash", "as": column.kind, "bits": column.bits, "fields": fields}
            if column.min_count > 1:
                hashed["rare"] = [level.rare for level in column.levels]
            columns[column.released_name] = hashed
        label = plan.label_column and plan.label_column.strip()
        public: dict[str, Any] = {
            "label": label,
            "task": plan.task,
            "columns": dict(sorted(columns.items())),
        }
        if plan.weight_column:
            public["weight"] = plan.weight_column.strip()
        if plan.period:
            public["period"] = plan.period
        if asked := plan.questionnaire:
            public["sampling"] = asked.sampling.stored()
        settings = plan.protective()
        if key is None:
            # A scope changes nothing without tokens, and an unkeyed digest would let it be guessed.
            settings.pop("scope", None)
            fingerprint = hashlib.sha256(canonical_json(settings)).hexdigest()
            stored = {"public": {**public, "fingerprint": fingerprint}, "sealed": None}
            return SealedPlan.from_stored(stored, "the plan")
        subkey = key.derive("fingerprint", 32, scope=plan.scope)
        identity = {
            **public,
            "fingerprint": hmac.digest(subkey, canonical_json(settings), "sha256").hex(),
            "key_check": key.derive("check", 8, scope=plan.scope).hex(),
        }
        private = {name: column.stored() for name, column in plan.hashed.items()}
        link = {"link": plan.link} if plan.link else {}
        sealed = seal(key, {"scope": plan.scope, "columns": private, **link}, identity)
        marks = [
            hmac.digest(subkey, canonical_json(earlier), "sha256").hex()[:MARK_DIGITS]
            for earlier in _earlier_settings(plan)
        ]
        whole = {"public": identity, "sealed": sealed, "extends": marks}
        return SealedPlan.from_stored(whole, "the plan")


def own_part(joined: SealedPlan, key: KeyLike, source: str) -> OwnerPlan:
    """Return the owner in a joined plan whose seal this key opens."""
    secret = require_key(key)
    for owner in joined.owners:
        with contextlib.suppress(MismatchError):
            unseal(secret, owner.plan.stored["sealed"], owner.plan.stored["public"], source)
            return owner
    raise MismatchError(f"this is not the key of any owner in {source}; pass your own with `key=`")


def require_one_owner(plan: SealedPlan, source: str) -> None:
    if plan.owners:
        raise HideleafError(
            f"{source} has the columns of several owners, so it takes no clear table; each owner "
            "protects its rows, and `hideleaf join` makes one release of them"
        )


def max_added_columns(columns: int) -> int:
    """Each costs a digest of the whole plan, so a very wide one gets fewer."""
    return min(MAX_ADDED_COLUMNS, 1 + 20_000 // columns)


def _earlier_settings(plan: Plan) -> Iterator[dict[str, Any]]:
    """Yield the settings that the plan had before each of its last columns was added."""
    settings, names = plan.protective(), list(plan.columns)
    for name in names[:0:-1][: max_added_columns(len(names))]:
        if name in (plan.label_column, plan.weight_column) or plan.columns[name].randomizes:
            return
        del settings["columns"][fold(name)]
        yield settings
