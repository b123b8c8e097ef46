"""Requests made ready to send, and their file, so that a second try has the same reports and ids.

Each line is a request's count, a space and its body. The last is a header with their digest.
"""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hideleaf.core.protected import ID_FIELD
from hideleaf.service.wire import ID_BYTES, MAX_BODY_BYTES, WIRE_FORMAT
from hideleaf.spec.errors import HideleafError, StoredFileError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import replacing

OUTBOX_FORMAT = 1
_START = b"hideleaf outbox\n"


def bodies_of(fingerprint: str, rows: Sequence[Mapping[str, Any]]) -> Iterator[tuple[int, bytes]]:
    """Yield requests within the size limit, each with its count. A row that has no id under
    ID_FIELD is given one."""
    # Ids that start alike lie together in the store's index, which makes a commit much cheaper.
    half = ID_BYTES // 2
    start, ends = secrets.token_hex(half), secrets.token_hex(half * len(rows))
    reports = []
    for place, values in enumerate(map(dict, rows)):
        drawn = start + ends[ID_BYTES * place : ID_BYTES * (place + 1)]
        reports.append({"id": values.pop(ID_FIELD, drawn), "values": values})
    submission = {"format": WIRE_FORMAT, "plan": fingerprint, "reports": reports}
    body = json.dumps(submission, separators=(",", ":")).encode()
    if len(body) <= MAX_BODY_BYTES:
        yield len(rows), body
    elif len(rows) == 1:
        raise HideleafError(f"one row is over a request's limit of {MAX_BODY_BYTES >> 20} MiB")
    else:
        yield from bodies_of(fingerprint, rows[: len(rows) // 2])
        yield from bodies_of(fingerprint, rows[len(rows) // 2 :])


def write_outbox(path: Path, requests: Iterable[tuple[int, bytes]]) -> None:
    digest, rows = hashlib.sha256(), 0
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(_START)
        for count, body in requests:
            file.write(line := b"%d %b\n" % (count, body))
            digest.update(line)
            rows += count
        about = {"rows": rows, "sha256": digest.hexdigest()}
        file.write(write_header("outbox", OUTBOX_FORMAT, about).encode())


def count_outbox(path: Path) -> int:
    """Check the whole file, and return its number of rows."""
    digest, last = hashlib.sha256(), b""
    with path.open("rb") as file:
        if file.read(len(_START)) != _START:
            raise StoredFileError(f"{path} exists and is not an outbox; name a new file")
        for line in file:
            digest.update(last)
            last = line
    header = read_header(last, "outbox", OUTBOX_FORMAT, str(path))
    if header["sha256"] != digest.hexdigest():
        raise damaged(str(path))
    return int(header["rows"])


def fingerprint_of(path: Path) -> str | None:
    """Return the plan that an outbox's reports were made under."""
    return next((json.loads(body)["plan"] for _, body in read_outbox(path)), None)


def read_outbox(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        for line in file:
            count, _, body = line.partition(b" ")
            if count.isdigit():
                yield int(count), body
