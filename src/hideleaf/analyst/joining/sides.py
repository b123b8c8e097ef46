"""Sort release files by their owners, and refuse those that cannot be joined."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import pyarrow as pa

from hideleaf.core.locations import split
from hideleaf.core.manifest import MANIFEST, CompleteFolders
from hideleaf.core.release import Release, ReleaseFile
from hideleaf.core.tables import TableLike, open_input, sources_of
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.links import LINK_FIELD
from hideleaf.spec.notices import log

MAX_OWNERS = 16


@dataclass(frozen=True, repr=False)
class Side:
    """One owner's rows, whose batches have the link field too."""

    name: str
    release: Release

    @property
    def labelled(self) -> bool:
        label = self.release.plan.public.label
        return label is not None and self.release.holds(label)

    @property
    def schema(self) -> pa.Schema:
        return self.release.plan.public.release_schema(self.labelled)


def open_sides(releases: TableLike) -> list[Side]:
    """Return each owner's side. The labelled one comes first, and the others as they were given."""
    files = list(_linked_files(releases))
    by_owner: dict[str | None, list[ReleaseFile]] = defaultdict(list)
    for file in files:
        _require_one_link(files[0], file)
        by_owner[file.plan.public.key_check].append(
            replace(file, fields=[*file.fields, LINK_FIELD])
        )
    if len(by_owner) < 2:
        raise HideleafError(
            "a join takes the releases of two or more owners, each made under that owner's own "
            "`key=`; releases under one key are more rows, which `train` takes together"
        )
    if len(by_owner) > MAX_OWNERS:
        raise HideleafError(f"these releases are over the limit of {MAX_OWNERS} owners")
    sides: list[Side] = []
    for own in by_owner.values():
        name = _name_of(own)
        while name in [side.name for side in sides]:
            name += f"-{len(sides) + 1}"
        sides.append(Side(name, Release(own, {})))
    sides.sort(key=lambda side: side.release.plan.public.label is None)
    _require_one_goal(sides)
    return sides


def _linked_files(releases: TableLike) -> Iterator[ReleaseFile]:
    folders = CompleteFolders()
    for path in sources_of(releases):
        if not isinstance(path, str | os.PathLike):
            raise HideleafError("a join takes the paths of releases, as `protect` wrote them")
        if split(path)[1] == MANIFEST:
            continue
        if not (file := ReleaseFile.open(opened := open_input(path), folders)):
            raise HideleafError(
                f"{opened.name} is not a release, or another tool has rewritten it; give the file "
                "that its owner's `protect` wrote"
            )
        if file.plan.owners:
            raise HideleafError(
                f"{file.source} is joined already, and has no link tokens; give the owners' own "
                "releases to one join"
            )
        if not file.link:
            raise HideleafError(
                f"{file.source} has no link column; its owner can draft a plan with `link=`, and "
                "protect the table with `link_key=`"
            )
        yield file


def _require_one_link(first: ReleaseFile, other: ReleaseFile) -> None:
    assert first.link and other.link
    both, kinds = f"{first.source} and {other.source}", (first.link["as"], other.link["as"])
    if first.link["check"] != other.link["check"]:
        raise MismatchError(
            f"{both} were made under different link keys, so no id could match; their owners must "
            "protect with the same `link_key=`"
        )
    if len(kinds[0]) != len(kinds[1]):
        raise MismatchError(
            f"the ids of {both} are made of {len(kinds[0])} and {len(kinds[1])} column(s), so none "
            "could match; their owners must name the same parts in `link=`, in the same order"
        )
    if kinds[0] != kinds[1]:
        log.warning(
            "%s compare ids as %s and as %s, so some may not match; their owners should make "
            "[link] alike in their plans, and in the same order",
            both,
            *map(" + ".join, kinds),
        )


def _name_of(files: Sequence[ReleaseFile]) -> str:
    """Name an owner by its first file or, for a folder release, by the folder."""
    path = PurePath(files[0].source)
    return (path.parent.name if path.name.startswith("part-") else path.stem) or "owner"


def _require_one_goal(sides: Sequence[Side]) -> None:
    first = sides[0].release.source
    for side in sides[1:]:
        if side.release.plan.public.training_columns:
            raise MismatchError(
                f"{side.release.source} has a label or row weights, and only one release may, such "
                f"as {first}; one owner must draft with no `label=` or `weight=`"
            )
    if len(with_baskets := [s.release.source for s in sides if s.release.plan.public.basket]) > 1:
        raise MismatchError(
            f"{' and '.join(with_baskets)} hold baskets, and a release can have only one such "
            "column; for rules across two owners, see `hideleaf joint mine`"
        )
