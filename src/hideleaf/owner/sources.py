"""Open what a caller names: a plan in any kind of file, and rows that are clear or released."""

import contextlib
import copy
import os
import weakref
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from hideleaf.analyst.learning.drift import KeyedColumns
from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.locations import absolute, files_in, open_file, shown, split
from hideleaf.core.manifest import MANIFEST, CompleteFolders
from hideleaf.core.model_file import ModelFile, is_safetensors
from hideleaf.core.plans import MAX_PLAN_BYTES, Plan, SealedPlan, read_plan
from hideleaf.core.public_plan_file import PublishedPlan, is_public_plan
from hideleaf.core.release import Release, ReleaseFile, write_release
from hideleaf.core.stripped import header_of, is_stripped, restored, stripped_error
from hideleaf.core.tables import (
    Batch,
    Parts,
    ReadOptions,
    Request,
    Table,
    TableLike,
    checked,
    cut_table,
    frame_names,
    is_frame,
    open_input,
    sources_of,
)
from hideleaf.core.vocabulary import rare_markers, vocabulary_of
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.counting import counted
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import ProtectedTable, needed_columns
from hideleaf.owner.sealing import KeyedPlan, require_one_owner
from hideleaf.spec.errors import HideleafError, PlanError
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName, is_url
from hideleaf.spec.temporary import scratch_folder


def open_plan(path: PathName, key: KeyLike) -> KeyedPlan:
    """Open a TOML plan, or the plan inside a release, a model or a public plan."""
    found = read_without_key(path)
    if isinstance(found, Plan):
        return KeyedPlan.of_plan(found, key)
    return KeyedPlan.of_sealed(found.sealed, key, shown(path))


def sealed_plan(path: PathName, key: KeyLike) -> SealedPlan:
    """Return a plan as a release carries it. Only a TOML plan needs the key."""
    found = read_without_key(path)
    return KeyedPlan.of_plan(found, key).sealed if isinstance(found, Plan) else found.sealed


def read_without_key(path: PathName) -> Plan | PublishedPlan:
    source = shown(path)
    if not (is_url(path) or Path(path).is_dir()):
        with Path(path).open("rb") as file:
            start = file.read(16)
            if is_safetensors(start):
                return PublishedPlan(ModelFile.read(path).plan)
            if is_public_plan(start):
                return PublishedPlan.from_text(start + file.read(MAX_PLAN_BYTES), source)
            if not start.startswith(b"PAR1"):
                return read_plan(start + file.read(MAX_PLAN_BYTES), source)
    if release := ReleaseFile.open(open_input(files_in(path)[0])):
        return PublishedPlan(release.plan)
    raise PlanError(f"{source} holds no plan; give a TOML plan, or a release or model as written")


class Source:
    """Either releases or a clear table, told apart without using up a pipe."""

    def __init__(
        self,
        source: TableLike,
        options: ReadOptions,
        plan: PathName | None = None,
        key: KeyLike = None,
    ) -> None:
        """`plan` lets a release that has lost its metadata be read."""
        self._options = options
        stripped: list[Any] = []
        self._parts: list[Any] = []
        releases: list[ReleaseFile] = []
        folders = CompleteFolders()
        for part in sources_of(source):
            name, header = "the table", ""
            if isinstance(part, str | os.PathLike):
                if split(part)[1] == MANIFEST:
                    # A shell's `release/*` names it too.
                    continue
                opened = open_input(part)
                if release := ReleaseFile.open(opened, folders):
                    # The parts of a folder share one copy of their plan, which can be large.
                    same = releases and releases[-1].plan.stored == release.plan.stored
                    releases.append(replace(release, plan=releases[-1].plan) if same else release)
                    continue
                name, header = opened.name, header_of(opened)
                part = opened.reusable()
            elif is_frame(part):
                header = " ".join(frame_names(part))
            if is_stripped(header) and plan is None:
                raise stripped_error(name)
            (stripped if is_stripped(header) else self._parts).append(part)
        if (releases or stripped) and self._parts:
            raise HideleafError("releases and clear tables cannot be read together; give one kind")
        if not (releases or stripped or self._parts):
            raise HideleafError(f"{MANIFEST} only lists a release's parts; name its folder")
        self.release = Release(releases, options) if releases and not stripped else None
        if stripped and plan is not None:
            self.release = _restored(Table(Parts(stripped), options), plan, key, releases)

    def by_file(self) -> list["Source"]:
        """Return each file as a source that can be sent to another machine."""
        if self.release:
            return [self._with([], part) for part in self.release.by_file()]
        if not all(isinstance(part, str | Path) for part in self._parts):
            raise HideleafError("a cluster reads files, not a pipe or a table in memory; save it")
        return [self._with([absolute(part)], None) for part in self._parts]

    @property
    def size(self) -> int:
        """The bytes of clear files, or of a release's tokens."""
        return self.release.size if self.release else sum(open_file(p).size() for p in self._parts)

    def cut(
        self, places: Sequence[float], expected: Collection[str], each: Any
    ) -> list["Source | None"]:
        """Cut a source of one file as `cut_table` does. An empty span is None."""
        if self.release:
            return [self._with([], span) if span else None for span in self.release.cut(places)]
        request = Request(checked(self._options), expected, guess=True)
        return [
            self._with([span], None) if isinstance(span, str) or span.start < span.stop else None
            for span in cut_table(self._parts[0], places, request, each)
        ]

    def _with(self, parts: list[Any], release: Release | None) -> "Source":
        other = copy.copy(self)
        other._parts, other.release = parts, release
        return other

    def parts(self) -> Parts:
        if self.release:
            raise HideleafError(f"{self.release.source} is a release already; give a clear table")
        return Parts(self._parts)

    def table(
        self, expected: Collection[str] = (), guess: bool = True, **defaults: Unpack[ReadOptions]
    ) -> Table:
        given: Any = {name: value for name, value in self._options.items() if value}
        return Table(self.parts(), self._options | defaults | given, expected, guess=guess)

    def _planned(self, keyed: KeyedPlan, labelled: bool) -> Table:
        """Rows with no label are to be scored, and their scores put back beside them."""
        needed = needed_columns(keyed, labelled)
        return Table(self.parts(), self._options, needed, blanks="litter" if labelled else "places")

    def table_for(
        self, keyed: KeyedPlan, labelled: bool = True, layout: BasketLayout | None = None
    ) -> Table | BasketTable:
        """Open the table as a plan needs it. `layout` overrides the one that the plan records."""
        if basket := keyed.plan.basket:
            return BasketTable(self.parts(), *basket, layout or BasketLayout(), self._options)
        if layout and layout != BasketLayout():
            raise HideleafError("this plan has no basket column; leave out the options for baskets")
        return self._planned(keyed, labelled)

    def protected(self, keyed: KeyedPlan, labelled: bool = True) -> Release | ProtectedTable:
        """Return the rows as a release would hold them, however often they are read."""
        rows = ProtectedTable(self.table_for(keyed, labelled), keyed, labelled, counting=True)
        if keyed.plan.randomizes or keyed.min_counts:
            # Every pass must meet the same reports and tokens.
            once = counted(rows, keyed)
            release = temporary_release(
                once.plan, once.usable(), labelled, once.source, self._options
            )
            release.skipped = once.skipped
            return release
        return rows

    def rows_for_model(
        self, plan: SealedPlan, plan_source: str, key: KeyLike, labelled: bool
    ) -> Release | ProtectedTable:
        """Return the rows for a model to score, or refuse them. Clear rows are not randomized."""
        if self.release is None:
            require_one_owner(plan, plan_source)
            keyed = KeyedPlan.of_sealed(plan, key, plan_source)
            return ProtectedTable(self._planned(keyed, labelled), keyed, labelled, truthful=True)
        self.release.read_for(plan, plan_source)
        if plan.public.questionnaire:
            raise HideleafError(
                f"{self.release.source} holds a few answers for each person, and no row to score; "
                "give a clear table"
            )
        if key is not None:
            KeyedPlan.of_sealed(plan, key, plan_source)
        if labelled:
            self.release.require_label()
        return self.release


@dataclass(frozen=True, repr=False)
class ScoringInput:
    """Opens files for one model, here or on a worker."""

    plan: SealedPlan
    plan_source: str
    key: Key | None
    labelled: bool
    known: KeyedColumns
    columns: Sequence[str] = ()
    """Those that a clear table should have."""

    @classmethod
    def of(
        cls, source: Source, plan: SealedPlan, plan_source: str, key: KeyLike, labelled: bool
    ) -> "ScoringInput":
        """A key that comes with a release is checked here, and goes no further."""
        if source.release:
            source.rows_for_model(plan, plan_source, None, labelled)
            if key is None:
                return cls(plan, plan_source, None, labelled, KeyedColumns.of({}))
        else:
            require_one_owner(plan, plan_source)
        keyed = KeyedPlan.of_sealed(plan, key, plan_source)
        secret = None if source.release else keyed.key
        columns = () if source.release else needed_columns(keyed, labelled)
        return cls(plan, plan_source, secret, labelled, KeyedColumns.of(keyed.hashed), columns)

    def rows(self, source: Source) -> Release | ProtectedTable:
        return source.rows_for_model(self.plan, self.plan_source, self.key, self.labelled)


def _restored(table: Table, plan: PathName, key: KeyLike, others: Sequence[ReleaseFile]) -> Release:
    sealed = sealed_plan(plan, key)
    if rare_markers(sealed) and not vocabulary_of(sealed):
        raise PlanError("under `min_count`, `plan=` must be the release that these rows came from")
    labelled = sealed.public.label_field in table.names
    batches = restored(table, sealed.public, shown(plan), labelled)
    return temporary_release(sealed, batches, labelled, table.source, table.options, others)


def temporary_release(
    plan: SealedPlan,
    batches: Iterable[Batch],
    labelled: bool,
    source: str,
    options: ReadOptions,
    others: Sequence[ReleaseFile] = (),
) -> Release:
    """Write a temporary release, and open it after any others."""
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / "release.parquet"
        write_release(path, plan, batches, labelled)
        file = ReleaseFile.open(open_input(path))
        assert file
        release = Release([*others, replace(file, source=source)], options)
        weakref.finalize(release, stack.pop_all().close)
    return release


def open_release(source: TableLike, plan: PathName | None = None) -> Release:
    if release := Source(source, {}, plan).release:
        return release
    raise HideleafError(
        "this is not a release, or has lost its metadata, which pandas, DuckDB and CSV drop when "
        "they rewrite a file; give the path of a release as `protect` wrote it"
    )
