"""Write a folder release, on disk or in an object store."""

import contextlib
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hideleaf.core.locations import absolute, inside, shown, sizes_in, store_of
from hideleaf.core.manifest import MANIFEST, manifest_text, part_name
from hideleaf.core.plans import SealedPlan
from hideleaf.core.release import write_release
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, is_url, replacing
from hideleaf.spec.temporary import locked, scratch_folder


@dataclass(frozen=True)
class Folder:
    """An unfinished folder release. Any machine that reaches it may write a part."""

    location: str
    identity: str

    def write_part(
        self,
        number: int,
        plan: SealedPlan,
        batches: Iterable[Batch],
        labelled: bool,
        shuffled: bool = False,
    ) -> int:
        """Return the number of rows. Writing the same part again replaces it."""
        part = {"of": self.identity, "name": part_name(number)}
        with self._local_path(part["name"]) as path:
            return write_release(path, plan, batches, labelled, shuffled, part)

    def finish(self, numbers: Iterable[int]) -> None:
        """Write the manifest of these parts, once what killed workers left is gone."""
        sizes, names = sizes_in(self.location), list(map(part_name, numbers))
        if not sizes.keys() >= set(names):
            raise HideleafError(
                f"the workers' {shown(self.location)} is not this machine's; name a shared folder"
            )
        self._delete(sizes.keys() - names)
        with self.new_file(MANIFEST) as path:
            path.write_text(manifest_text(self.identity, {n: sizes[n] for n in names}))

    @contextlib.contextmanager
    def new_file(self, name: str) -> Iterator[Path]:
        """Yield where to write a file. `finish` removes one whose name ends in `.part`."""
        with self._local_path(name) as path, replacing(path) as temporary:
            yield temporary

    def discard(self) -> None:
        self._delete(sizes_in(self.location))

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith("part-") or name.endswith(".part"):
                with store_of(inside(self.location, name)) as (store, path):
                    store.delete_file(path)

    @contextlib.contextmanager
    def _local_path(self, name: str) -> Iterator[Path]:
        """Yield where to write a file. An object store gets it only once it is whole."""
        if not is_url(self.location):
            yield Path(self.location, name)
            return
        from pyarrow.fs import copy_files

        with scratch_folder() as scratch:
            yield Path(scratch, name)
            with store_of(inside(self.location, name)) as (store, path):
                copy_files(str(Path(scratch, name)), path, destination_filesystem=store)


@contextlib.contextmanager
def new_folder(output: PathName) -> Iterator[Folder]:
    """Yield an empty folder, which is removed if the block fails."""
    with contextlib.nullcontext() if is_url(output) else locked(output):
        with store_of(output) as (store, path):
            if store.get_file_info(path).is_file or sizes_in(output):
                raise HideleafError(
                    f"{shown(output)} is taken; a folder release needs a new or empty folder"
                )
            if not is_url(output) and not Path(path).parent.is_dir():
                raise HideleafError(f"the folder for {output} does not exist; create it first")
            store.create_dir(path)
        folder = Folder(absolute(output), secrets.token_hex(16))
        try:
            yield folder
        except BaseException:
            with contextlib.suppress(HideleafError, OSError):
                folder.discard()
                if not is_url(output):
                    Path(output).rmdir()
            raise
