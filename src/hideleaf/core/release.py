"""Releases: Parquet files that carry their plan."""

import contextlib
import dataclasses
import functools
import importlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from hideleaf.core.locations import absolute, open_file
from hideleaf.core.manifest import CompleteFolders
from hideleaf.core.parallel import ordered_map
from hideleaf.core.plans import SealedPlan
from hideleaf.core.protected import ID_FIELD, Result
from hideleaf.core.tables import Batch, Input, ReadOptions, cut_groups, first_rows
from hideleaf.core.token_pages import read_token_fields
from hideleaf.core.vocabulary import merging_rare, rare_markers, vocabulary_of, with_tokens
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, NoRowsError, TableError
from hideleaf.spec.headers import METADATA_KEY, damaged, read_header, write_header
from hideleaf.spec.links import LINK_BYTES, LINK_FIELD
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, is_url, replacing
from hideleaf.spec.tokens import ABSENT_TOKEN

# A release with a link or with several owners is in format 2. Any other is still in format 1.
RELEASE_FORMAT = 2
GROUP_ROWS = 32_768
GROUP_BYTES = 16 << 20
# Smaller row groups are left to Arrow.
WORTH_COMPILING = 16_384
# A dictionary that outgrows this holds mostly one-off tokens, and plain pages read faster.
DICTIONARY_BYTES = 16 << 10

_LINK = pa.field(LINK_FIELD, pa.binary(LINK_BYTES), False)

Reader = Callable[[], Batch]


def written_schema(plan: SealedPlan, labelled: bool) -> pa.Schema:
    """Return the released fields, and any link."""
    schema = plan.public.release_schema(labelled)
    return schema.append(_LINK) if plan.link else schema


def write_release(
    output: PathName,
    plan: SealedPlan,
    batches: Iterable[Batch],
    labelled: bool = True,
    shuffled: bool = False,
    part: Mapping[str, str] | None = None,
) -> int:
    """Write batches of released fields under a fresh schema. Return the number of rows.

    `part` gives the file's place in a folder release.
    """
    schema = written_schema(plan, labelled)
    body = {"plan": plan.stored, "shuffled": shuffled, **({"part": part} if part else {})}
    if plan.link:
        body["link"] = plan.link
    header = write_header("release", 2 if plan.link or plan.owners else 1, body)
    rows = 0
    with (
        replacing(output) as temporary,
        _parquet().ParquetWriter(
            temporary,
            schema,
            compression="none",
            write_statistics=False,
            write_page_checksum=True,
            dictionary_pagesize_limit=DICTIONARY_BYTES,
            store_schema=False,
        ) as writer,
    ):
        writer.add_key_value_metadata({METADATA_KEY: header})
        for group in _row_groups(schema, batches):
            writer.write_table(group)
            rows += len(group)
        if not rows:
            raise NoRowsError("every row was skipped, so there is nothing to release")
    return rows


def _row_groups(schema: pa.Schema, batches: Iterable[Batch]) -> Iterator[pa.Table]:
    waiting = schema.empty_table()
    for batch in batches:
        fresh = pa.table([batch[name] for name in schema.names], schema=schema)
        waiting = pa.concat_tables([waiting, fresh])
        while len(waiting) >= GROUP_ROWS or (len(waiting) and waiting.nbytes > GROUP_BYTES):
            yield waiting.slice(0, GROUP_ROWS)
            waiting = waiting.slice(min(GROUP_ROWS, len(waiting)))
    if len(waiting):
        yield waiting


def _parquet() -> Any:
    """This module loads Arrow's file systems and TLS too, which a job on a CSV does not need."""
    return importlib.import_module("pyarrow.parquet")


@contextlib.contextmanager
def _intact(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException):
        raise damaged(source) from None


def _reopened(location: str | IO[bytes]) -> pa.NativeFile:
    return open_file(location) if isinstance(location, str) else pa.PythonFile(location, "r")


@dataclasses.dataclass(frozen=True, repr=False)
class ReleaseFile:
    """It holds no open file, so a release may have any number, and each can go to a worker."""

    source: str
    location: str | IO[bytes]
    """An absolute path, a URL, or the copy of a pipe."""
    rows: int
    plan: SealedPlan
    fields: list[str]
    shuffled: bool
    link: Mapping[str, Any] | None = None
    """What its header says of its link field, which is not among `fields`: few jobs read it."""
    span: range | None = None
    """The row groups to read, if not all."""

    @classmethod
    def open(cls, opened: Input, folders: CompleteFolders | None = None) -> "ReleaseFile | None":
        """Return the release in a file, or None if it holds something else."""
        if not opened.is_parquet:
            return None
        location = absolute(opened.path) if opened.path else opened.file
        with _intact(opened.name):
            metadata = _parquet().read_metadata(_reopened(location))
            found = {field.name: field.type for field in metadata.schema.to_arrow_schema()}
        if (text := (metadata.metadata or {}).get(METADATA_KEY.encode())) is None:
            return None
        if opened.path:
            opened.file.close()
        header = read_header(text, "release", RELEASE_FORMAT, opened.name)
        if "part" in header:
            (folders or CompleteFolders()).require(opened.path, header["part"], opened.name)
        plan = SealedPlan.from_stored(header["plan"], opened.name)
        schema = plan.public.release_schema(labelled=plan.public.label_field in found)
        rows = sum(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        if (
            any(found.get(field.name) != field.type for field in schema)
            or ("link" in header and found.get(LINK_FIELD) != _LINK.type)
            or rows != metadata.num_rows
        ):
            raise damaged(opened.name)
        shuffled, link = header.get("shuffled", False), header.get("link")
        return cls(opened.name, location, rows, plan, schema.names, shuffled, link)

    def cut(self, places: Sequence[float]) -> list["ReleaseFile"]:
        """Cut the file near these rising shares of its rows. Some spans may be empty."""
        with _intact(self.source):
            bounds = cut_groups(_parquet().read_metadata(_reopened(self.location)), places)
        return [
            dataclasses.replace(self, rows=after - before, span=range(start, stop))
            for (start, before), (stop, after) in itertools.pairwise(bounds)
        ]

    def groups(self, options: ReadOptions, only: Collection[str] | None) -> Iterator[Reader]:
        """Yield for each row group a function that reads it, on any thread."""
        with _intact(self.source):
            file = _reopened(self.location)
            metadata = _parquet().read_metadata(file)
        fields = [name for name in self.fields if only is None or name in only]
        # Every field, a list too, is one leaf. A dot in a name would be read as a path.
        schema = metadata.schema.to_arrow_schema()
        leaves = {name: leaf for leaf, name in enumerate(schema.names) if name in fields}
        tokens = {
            name: leaf
            for name, leaf in leaves.items()
            if schema.field(leaf).type == pa.uint32() and not schema.field(leaf).nullable
        }

        def read(group: int, rows: range) -> Batch:
            found: dict[str, pa.Array] = {}
            with _intact(self.source):
                if tokens and len(rows) >= WORTH_COMPILING:
                    arrays = read_token_fields(file, metadata.row_group(group), [*tokens.values()])
                    found.update(zip(tokens, arrays or (), strict=False))
                reader = _parquet().ParquetFile(
                    file,
                    metadata=metadata,
                    page_checksum_verification=True,
                    pre_buffer=is_url(self.location),
                )
                others = [leaf for name, leaf in leaves.items() if name not in found]
                table = reader.reader.read_row_group(group, others, use_threads=False)
            for name, cells in zip(table.column_names, table.columns, strict=True):
                found[name] = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
            columns = {name: found[name] for name in fields}
            if any(cells.null_count or len(cells) != len(rows) for cells in columns.values()):
                raise damaged(self.source)
            return Batch(columns, np.arange(rows.start, rows.stop), self.source, options)

        rows = range(1, 1)
        for group in range(metadata.num_row_groups):
            rows = range(rows.stop, rows.stop + metadata.row_group(group).num_rows)
            if rows and (self.span is None or group in self.span):
                yield functools.partial(read, group, rows)


class Release:
    """One or several release files made under the same key and plan, or extensions of it."""

    rereadable = True

    def __init__(self, files: Sequence[ReleaseFile], options: ReadOptions) -> None:
        self._files, self._options = files, options
        self.rows = sum(file.rows for file in files)
        self.skipped = 0
        """The bad rows left out, where the release was made from a table just now."""
        widest = max(files, key=lambda file: len(file.plan.public.columns))
        self.plan, self.source = widest.plan, files[0].source
        self._id_field: str | None = None
        for file in files:
            if not self.plan.covers(file.plan):
                first, second = (widest, file) if widest is files[0] else (file, widest)
                raise first.plan.mismatch(second.plan, first.source, second.source)
            if file is not widest and rare_markers(file.plan):
                self.plan = with_tokens(self.plan, vocabulary_of(file.plan))
        if earlier := sorted({file.plan.mark for file in files} - {self.plan.mark}):
            # A model of these rows keeps this plan, and so knows that it can score such releases.
            self.plan = dataclasses.replace(self.plan, stored={**self.plan.stored, "with": earlier})
            log.warning(
                "some of these releases lack columns of %s: those count as absent", widest.source
            )
        self.shuffled = all(file.shuffled for file in files)
        self.partly_shuffled = any(file.shuffled for file in files)
        self._merge_rare: Callable[[Batch], Batch] | None = None
        if not self.rows:
            raise TableError("the release has no rows", self.source)

    def read_for(self, plan: SealedPlan, model: str) -> None:
        """Give the rows as a model of this plan takes them, or refuse them.

        Whatever was rare or unseen where it was trained shows as rare.
        """
        for file in self._files:
            learned_from = file.plan.mark in plan.stored.get("with", ()) and plan.covers(file.plan)
            if not (file.plan.covers(plan) or learned_from):
                raise plan.mismatch(file.plan, model, file.source)
        if added := len(self.plan.public.columns.keys() - plan.public.columns.keys()):
            log.warning(
                "%s was trained before %d column(s) were added, and ignores them", model, added
            )
        if any(o.optional for o in self.plan.owners) and not any(o.optional for o in plan.owners):
            log.warning(
                "%s learned only from people whom every owner has, so its scores for any others "
                "may be far off; train it on a join with `keep_unmatched=True` too",
                model,
            )
        self.plan, self._merge_rare = plan, merging_rare(plan) if rare_markers(plan) else None

    def holds(self, name: str) -> bool:
        column = self.plan.public.columns.get(name)
        field = column.field_names(name)[0] if column else name
        return all(field in file.fields for file in self._files)

    def require_label(self) -> None:
        for file in self._files:
            if file.plan.public.label_field not in file.fields:
                raise TableError("this release has no label; ask for one that has", file.source)

    def carry_id(self, column: str) -> None:
        """Repeat a kept column under ID_FIELD."""
        shared = set.intersection(*(set(file.fields) for file in self._files))
        self._id_field = next((name for name in shared if fold(name) == fold(column)), None)
        if self._id_field is None:
            cause = f"there is no column {column!r}; a release has only those that its plan keeps"
            raise TableError(cause, self.source)

    def with_link(self) -> "Release | None":
        """Return the rows that have link tokens, with those under LINK_FIELD, if there are any."""
        files = [
            dataclasses.replace(file, fields=[*file.fields, LINK_FIELD])
            for file in self._files
            if file.link and file.rows
        ]
        return Release(files, self._options) if files else None

    def by_file(self) -> list["Release"]:
        """Return each file as a release that can be sent to another machine."""
        if not all(isinstance(file.location, str) for file in self._files):
            raise HideleafError("a cluster reads files, not a pipe; save the release")
        return [Release([file], self._options) for file in self._files if file.rows]

    @property
    def size(self) -> int:
        """About the bytes that its fields take in memory."""
        return sum(4 * file.rows * len(file.fields) for file in self._files)

    def cut(self, places: Sequence[float]) -> list["Release | None"]:
        """Cut a release of one file into spans, of which the empty ones are None."""
        spans = self._files[0].cut(places)
        return [Release([span], self._options) if span.rows else None for span in spans]

    def head(self, rows: int) -> list[Batch]:
        return first_rows(map(self._read, self._groups(None)), rows)

    def map(
        self, function: Callable[[Batch], Result], only: Collection[str] | None = None
    ) -> Iterator[Result]:
        """`only` names the fields to read, where not all are needed."""
        return ordered_map(lambda group: function(self._read(group)), self._groups(only))

    def _groups(self, only: Collection[str] | None) -> Iterator[Reader]:
        features = self.plan.public.release_schema(labelled=False)
        for file in self._files:
            lacking = set(features.names if only is None else only) - set(file.fields)
            absent = [field for field in features if field.name in lacking]
            for group in file.groups(self._options, only):
                yield functools.partial(self._completed, group, absent)

    def _completed(self, group: Reader, absent: list[pa.Field]) -> Batch:
        batch = self._merge_rare(group()) if self._merge_rare else group()
        batch.columns.update({field.name: absent_cells(field, len(batch)) for field in absent})
        return batch

    def _read(self, group: Reader) -> Batch:
        batch = group()
        if self._id_field:
            batch.columns[ID_FIELD] = batch[self._id_field]
        return batch


def absent_cells(field: pa.Field, rows: int) -> pa.Array:
    cell = [ABSENT_TOKEN] if pa.types.is_list(field.type) else ABSENT_TOKEN
    return pa.repeat(pa.scalar("" if field.type == pa.string() else cell, field.type), rows)
