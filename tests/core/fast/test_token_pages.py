"""The compiled reader of a release's tokens beside Arrow's."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hideleaf import StoredFileError
from hideleaf.core import release
from hideleaf.core.token_pages import read_token_fields
from hideleaf.owner.sources import open_release

AS_RELEASED = {
    "compression": "none",
    "write_statistics": False,
    "write_page_checksum": True,
    "dictionary_pagesize_limit": release.DICTIONARY_BYTES,
}


def stored(rows, counts, **settings):
    generator, columns = np.random.default_rng(0), {}
    for count in counts:
        places = np.repeat(generator.integers(count, size=rows), generator.choice([1, 1, 20], rows))
        columns[str(count)] = generator.integers(2**32, size=count, dtype=np.uint32)[places[:rows]]
    columns["distinct"] = np.arange(rows, dtype=np.uint32)
    schema = pa.schema(pa.field(name, pa.uint32(), False) for name in columns)
    pq.write_table(
        pa.table(columns, schema), sink := pa.BufferOutputStream(), **AS_RELEASED | settings
    )
    return sink.getvalue().to_pybytes()


def compiled(content):
    group = pq.read_metadata(pa.BufferReader(content)).row_group(0)
    return read_token_fields(pa.BufferReader(content), group, range(group.num_columns))


def arrows(content):
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    return [column.combine_chunks() for column in file.read_row_group(0).columns]


@pytest.mark.parametrize("rows", [9, 1001, 32_768])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_tokens_equal_arrows_at_every_index_width(rows, version):
    content = stored(rows, [1, *(2**bits for bits in range(1, 15))], data_page_version=version)
    assert compiled(content) == arrows(content)


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": "snappy"},
        {"write_page_checksum": False},
        {"use_dictionary": False},
    ],
)
def test_other_pages_are_left_to_arrow(settings):
    assert compiled(stored(1000, [5], **settings)) is None


def test_a_release_is_read_by_it_and_damage_is_still_reported(shop, tmp_path, monkeypatch):
    def rows(path):
        return [batch.columns for batch in open_release(path).map(lambda batch: batch)]

    expected, taken = rows(shop.release), []
    monkeypatch.setattr(release, "WORTH_COMPILING", 1)
    monkeypatch.setattr(
        release, "read_token_fields", lambda *at: taken.append(read_token_fields(*at)) or taken[-1]
    )
    assert rows(shop.release) == expected
    assert all(taken)
    assert taken
    content = bytearray(shop.release.read_bytes())
    content[1000] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    with pytest.raises(StoredFileError, match="damaged"):
        rows(tmp_path / "damaged")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_damage_is_refused_or_changes_nothing(version):
    content = stored(
        60, [3, 40], dictionary_pagesize_limit=100, write_batch_size=30, data_page_version=version
    )
    end = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    expected = compiled(content)
    assert expected == arrows(content)
    for at in range(4, end):
        for change in (
            range(1, 256) if "FUZZED_FILES" in os.environ and at < 100 else (1, 2, 64, 128)
        ):
            damaged = content[:at] + bytes([content[at] ^ change]) + content[at + 1 :]
            if (found := compiled(damaged)) is not None:
                assert found == expected == arrows(damaged), (at, change)
