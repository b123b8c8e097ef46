"""The guarantee that a synthetic table carries, where it is Parquet. CSV has no place for one."""

import os
from dataclasses import asdict
from pathlib import Path

import pyarrow.parquet as pq

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.tables import open_input
from hideleaf.spec.headers import damaged, read_header, write_header

SYNTHETIC_FORMAT = 1
_KEY, _KIND = b"hideleaf.synthetic", "synthetic table"


def synthetic_metadata(privacy: Guarantee) -> dict[bytes, str]:
    return {_KEY: write_header(_KIND, SYNTHETIC_FORMAT, {"privacy": asdict(privacy)})}


def claimed_guarantee(table: object) -> Guarantee | None:
    if not (isinstance(table, str | os.PathLike) and Path(table).is_file()):
        return None
    with (opened := open_input(table)).file:
        text = opened.is_parquet and (pq.read_metadata(opened.file).metadata or {}).get(_KEY)
    try:
        return (
            Guarantee(**read_header(text, _KIND, SYNTHETIC_FORMAT, opened.name)["privacy"])
            if text
            else None
        )
    except (KeyError, TypeError):
        raise damaged(opened.name) from None
