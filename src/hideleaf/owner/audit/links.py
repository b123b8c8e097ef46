"""Audit a release that has a link, or one owner's part of a joined release."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.results import Finding
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sealing import own_part
from hideleaf.owner.sources import temporary_release
from hideleaf.spec.tokens import ABSENT_TOKEN


def own_columns(joined: Release, key: KeyLike) -> Release:
    """Return the columns of this key's owner, under its own plan, as if it were a release."""
    owner = own_part(joined.plan, key, joined.source)
    public = owner.plan.public
    labelled = public.label is not None and joined.holds(public.label)
    schema = public.release_schema(labelled)
    tokens = [field for column in public.hashed.values() for field in column.fields]

    def own(batch: Batch) -> Batch:
        """Rows that only stand in for people whom it lacks are left out, where that shows."""
        fields = {name: batch[owner.renamed.get(name, name)] for name in schema.names}
        absent = np.full(len(batch), bool(tokens))
        for cells in (fields[name] for name in tokens):
            first = pc.list_element(cells, 0) if pa.types.is_list(cells.type) else cells
            absent &= first.to_numpy() == ABSENT_TOKEN
        return replace(batch, columns=fields).take(np.flatnonzero(~absent))

    release = temporary_release(owner.plan, joined.map(own), labelled, joined.source, {})
    release.shuffled = joined.shuffled
    return release


def link_findings(whole: Release, in_part: bool) -> Iterator[Finding]:
    """`in_part` says that only one owner's columns were audited."""
    if whole.with_link():
        text = (
            "Each row has a link token. Whoever has the link key, as the other owners do, can find "
            "the row of anyone whom they can name, or see that there is none."
        )
        mend = "Send it to the analyst alone, and use a new link key for each job."
        yield Finding("link", "medium", None, text, mend)
    if whole.plan.owners:
        text = (
            f"It joins the columns of {len(whole.plan.owners)} owners. Each can recognise its own "
            "people here by its own columns, and so read the rest of their rows."
        )
        if in_part:
            text += " The other findings are for your columns alone; whole rows give away more"
            total = whole.plan.public.guarantee
            text += f", and have {total}." if total else "."
        mend = "Keep it with the analyst." + " Audit it with no key to cover whole rows." * in_part
        yield Finding("joined", "medium", None, text, mend)
