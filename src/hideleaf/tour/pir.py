"""The demo's chapter on private retrieval. Its server runs in this process, and needs no extra."""

import shutil
from pathlib import Path

import pyarrow as pa

from hideleaf.core.tables import Table, write_table
from hideleaf.pir import build
from hideleaf.pir._get import get_through
from hideleaf.pir._local import LocalLink
from hideleaf.pir._sizes import in_units
from hideleaf.pir._wire import BINDING_BYTES
from hideleaf.tour.story import DemoChapter, DemoStep, write_census

_SERVER = "--server http://127.0.0.1:8000"


def tell(folder: Path) -> DemoChapter:
    records, database, cache = folder / "records.csv", folder / "records.pir", folder / "reader"
    originals = _write_records(write_census(folder)[0], records)
    shutil.rmtree(cache, ignore_errors=True)
    built = build(records, output=database, key=folder / "publisher.key")
    link = LocalLink(database)
    rows = [["Asked for", "Result", "Requests", "Sent", "Received", "The last query began"]]
    first = get_through([link], ["person-1"], publisher=built.publisher, cache=cache)
    exact = 0
    for name in ("person-7", "person-20000", "nobody"):
        link.traffic.clear()
        got = get_through([link], [name], publisher=built.publisher, cache=cache)
        content = got.documents.get(name)
        exact += content == originals.get(name)
        outcome = "absent" if content is None else f"{len(content)} bytes"
        sizes = [f"{size:,}" for size in (got.requests, got.upload_bytes, got.download_bytes)]
        rows.append([name, outcome, *sizes, link.last_query[BINDING_BYTES:][:8].hex()])
    steps = [
        DemoStep(
            f"A library publishes {built.documents:,} census records, and signs them. Serving over "
            "HTTP needs the extra `pir`; here the same messages stay inside one process.",
            [
                "hideleaf pir build records.csv --key publisher.key -o records.pir",
                "hideleaf pir serve records.pir --port 8000",
            ],
        ),
        DemoStep(
            f"A reader downloads a hint of {in_units(built.hint_bytes)} once, the same for all "
            f"readers, and fetches person-1: {first.documents['person-1'].decode()}",
            [f"hideleaf pir get person-1 {_SERVER} -o person-1.txt"],
        ),
        DemoStep(
            "Whatever is asked for, the library sees the same number of random-looking bytes:",
            table=rows,
        ),
        DemoStep(
            "The library still sees who asks, when, and for how many documents. This code has had "
            "no cryptographic review."
        ),
    ]
    figures = {
        "documents": built.documents,
        "exact": exact / (len(rows) - 1),
        "hint_bytes": built.hint_bytes,
        "upload_bytes": got.upload_bytes,
        "download_bytes": got.download_bytes,
    }
    return DemoChapter("Fetch a record without saying which", steps, figures)


def _write_records(people: Path, output: Path) -> dict[str, bytes]:
    """Write each person as one line of text, and return the lines by id."""
    lines: list[str] = []
    for batch in Table(people).batches():
        for row in zip(*(cells.to_pylist() for cells in batch.columns.values()), strict=True):
            lines.append("; ".join(map("{} {}".format, batch.columns, row)))
    records = {f"person-{number}": line for number, line in enumerate(lines, 1)}
    table = pa.table({"id": list(records), "text": list(records.values())})
    write_table(output, table.schema, table.to_batches())
    return {name: line.encode() for name, line in records.items()}
