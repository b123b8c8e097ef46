"""Open a model or a synthetic table, and test what it tells of who was in the original."""

import os
from pathlib import Path

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.model_file import is_safetensors
from hideleaf.core.synthetic_file import claimed_guarantee
from hideleaf.core.tables import sources_of
from hideleaf.models import open_model
from hideleaf.owner.audit.membership import MembershipResult, judge
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName


def model_in(subject: PathName | list[PathName]) -> PathName | None:
    first = sources_of(subject)[0]
    if not (isinstance(first, str | os.PathLike) and Path(first).is_file()):
        return None
    with Path(first).open("rb") as file:
        return first if is_safetensors(file.read(16)) else None


def audit_membership(
    subject: PathName | list[PathName],
    sides: tuple[Source, Source],
    key: KeyLike,
    claimed: Guarantee | None,
) -> MembershipResult:
    from hideleaf.owner.audit.model_attacks import attack_model
    from hideleaf.owner.audit.synthetic_attacks import attack_synthetic

    if path := model_in(subject):
        model = open_model(path)
        rows = (side.rows_for_model(model.plan, str(path), key, labelled=True) for side in sides)
        own = getattr(model, "privacy", None) or model.plan.public.guarantee
        return judge("model", *attack_model(model, *rows), claimed or own)
    if (source := Source(subject, {})).release:
        raise HideleafError("a release shows its rows; leave out `holdout=` to audit it")
    own, table = claimed_guarantee(sources_of(subject)[0]), source.table()
    tables = (side.table(table.names) for side in sides)
    return judge("synthetic table", *attack_synthetic(table, *tables), claimed or own)
