"""Building and updating."""

import csv
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hideleaf
from hideleaf import HideleafError, TableError
from hideleaf.pir import _patches, _update
from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._local import LocalLink
from hideleaf.pir._schemes.lwe import Lwe

ROWS = [
    {"id": "007", "text": ' two\r\nlines, "quoted" ', "tags": "Spy; Ｆｉｌｍ"},
    {"id": "7", "text": "", "tags": "film"},
    {"id": "é", "text": "=1+1", "tags": "film;;5.0"},
]


def build(source, **options):
    return hideleaf.pir.build(source, output="library.pir", **options)


def write_files(folder, documents):
    for name, content in documents.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def test_a_folder_is_published_without_its_hidden_files_and_links(books, fetch, caplog):
    write_files("books", books | {".env": b"secret", ".git/config": b"secret"})
    Path("outside").write_bytes(b"secret")
    Path("books/link").symlink_to("../outside")
    assert build("books").documents == len(books)
    assert fetch(books).documents == books
    assert b"secret" not in DatabaseFile("library.pir").blocks.tobytes()
    assert "2 name(s) that begin with a dot" in caplog.text and "1 link" in caplog.text
    assert build("books", hidden=True).documents == len(books) + 2


def test_no_key_is_ever_published(books):
    write_files("books", books)
    with pytest.raises(HideleafError, match="inside the folder"):
        hideleaf.pir.build("books", output="books/library.pir")
    hideleaf.keygen("books/notes.txt")
    with pytest.raises(HideleafError, match="secret key"):
        build("books")
    assert sorted(path.name for path in Path().iterdir()) == ["books"]


def test_a_table_keeps_its_ids_and_texts_and_folds_its_keywords(fetch):
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["Code", "Body", "tags"], *(row.values() for row in ROWS)])
    build("rows.csv", id="code", text="body", keywords="tags")
    assert fetch(["007", "7", "é"]).documents == {row["id"]: row["text"].encode() for row in ROWS}
    got = fetch([" SPY ", "5", "007"], keyword=True)
    assert (got.found, got.absent, got.unfetched) == (["007", "é"], ["007"], 0)
    got = fetch(["FILM"], keyword=True, matches=2)
    assert (got.found, got.unfetched) == (["007", "7"], 1)
    assert fetch(["nothing"], keyword=True, matches=2).upload_bytes == got.upload_bytes
    assert fetch(["film"]).absent == ["film"]


@pytest.mark.parametrize(
    ("name", "cause"), [("007", "earlier row"), (" ", "empty"), ("x" * 5000, "limit")]
)
def test_a_bad_id_is_located_and_never_quoted(name, cause):
    rows = [*ROWS, {"id": name, "text": "private", "tags": ""}]
    with pytest.raises(TableError, match=cause) as error:
        build(rows)
    assert error.value.column == "id" and "007" not in str(error.value)
    built = build(rows, skip_bad_rows=True)
    assert (built.documents, built.skipped) == (3, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "rsa"}, "one of"),
        ({"layout": "round"}, "`layout=`"),
        ({"block_bytes": 1000}, "multiple of 64"),
        ({"valid_days": 0}, "`valid_days=`"),
        ({"key": "library.pir"}, "file of its own"),
        ({"keywords": "tags"}, "must be a table"),
    ],
)
def test_bad_options_write_nothing(books, options, message):
    with pytest.raises(HideleafError, match=message):
        build(books, **options)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("scheme", "sizes"), [("qr", [2000] * 600), ("qr", [200_000]), ("phi", [2000] * 140)]
)
def test_the_slow_schemes_refuse_a_large_library_with_the_reason(needs_extra, scheme, sizes):
    with pytest.raises(HideleafError, match=r"too large.*3072-bit.*scheme='lwe'"):
        build({str(k): bytes(size) for k, size in enumerate(sizes)}, scheme=scheme)


def test_the_default_xor_layout_is_the_square_root_one():
    documents = {str(k): bytes(20) for k in range(20_000)}
    square, basic = (build(documents, scheme="xor", layout=name) for name in ("square", "basic"))
    assert basic.blocks > len(documents)
    bits = 8 * square.blocks * square.block_bytes
    assert 8 * (square.upload_bytes + square.download_bytes) / square.queries < 1.3 * 4 * bits**0.5


names = st.sampled_from([f"n{k}" for k in range(30)])
editions = st.dictionaries(names, st.integers(0, 40).map(lambda k: k * k), min_size=1, max_size=20)


@pytest.mark.slow
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(editions, min_size=2, max_size=4),
    st.booleans(),
    st.sampled_from(["square", "basic"]),
)
def test_any_run_of_updates_leaves_what_a_dict_would_hold(fetch, sizes, prune, layout):
    first, *later = ({name: os.urandom(size) for name, size in step.items()} for step in sizes)
    build(first, layout=layout)
    expected, asked = dict(first), [f"n{k}" for k in range(30)]
    with tempfile.TemporaryDirectory() as cache:
        for edition in later:
            result = hideleaf.pir.update("library.pir", edition, prune=prune)
            expected = edition if prune else expected | edition
            assert result.documents == len(expected)
            assert fetch(asked, cache=cache).documents == expected


def test_an_update_touches_few_blocks_and_readers_take_only_the_patches(books, fetch, monkeypatch):
    built, worked_on, honest = build(books), [], Lwe.partial_hint
    fetch(["one"])
    monkeypatch.setattr(Lwe, "partial_hint", lambda *a: worked_on.append(len(a[1])) or honest(*a))
    first = hideleaf.pir.update("library.pir", books | {"one": b"1", "new": b"2"})
    assert (first.added, first.replaced, first.unchanged) == (1, 1, len(books) - 1)
    second = hideleaf.pir.update("library.pir", {"new": b"3"})
    assert max(worked_on) < built.blocks / 4
    link = LocalLink("library.pir")
    assert fetch(["one", "new"], links=[link]).documents == {"one": b"1", "new": b"3"}
    assert [e.received for e in link.traffic[2:4]] == [first.patch_bytes, second.patch_bytes]
    assert built.hint_bytes not in [exchange.received for exchange in link.traffic]


def test_a_change_too_large_for_a_patch_still_gives_the_right_hint(books, fetch, monkeypatch):
    build(books)
    monkeypatch.setattr(_patches, "MAX_UNPACKED_BYTES", 8000)
    monkeypatch.setattr(_update, "_STEP_BYTES", 3000)
    assert hideleaf.pir.update("library.pir", {"big": b"b" * 20_000}).patch_bytes is None
    assert fetch(["big", "one"]).documents == {"big": b"b" * 20_000, "one": b"\0"}


def test_a_removed_document_is_gone_and_its_room_is_used_again(books, fetch):
    build(books)
    hideleaf.pir.update("library.pir", {"draft": b"withdrawn" * 200})
    blocks = DatabaseFile("library.pir").manifest.blocks
    assert hideleaf.pir.update("library.pir", remove="draft").removed == 1
    assert b"withdrawn" not in Path("library.pir").read_bytes()
    assert DatabaseFile("library.pir").manifest.patches == []
    assert fetch(["draft"]).absent == ["draft"]
    for edition in range(5):
        hideleaf.pir.update("library.pir", {"final": bytes([edition]) * 1800})
    assert DatabaseFile("library.pir").manifest.blocks == blocks


def test_an_update_keeps_keywords_unless_it_names_their_column(needs_extra, fetch):
    build(ROWS, keywords="tags", symmetric=True)
    hideleaf.pir.update("library.pir", [{"id": "007", "text": "new"}], remove=["7"])
    assert fetch(["film"], keyword=True, matches=3).documents == {"007": b"new", "é": b"=1+1"}
    hideleaf.pir.update("library.pir", [{"id": "007", "text": "new", "t": "bond"}], keywords="t")
    assert fetch(["spy", "bond"], keyword=True).absent == ["spy"]


def test_a_refused_update_leaves_the_database_as_it_was(books):
    build(books)
    hideleaf.keygen("other.key")
    before = Path("library.pir").read_bytes()
    for options, message in [
        ({"key": "other.key"}, "not the key"),
        ({"key": "missing.key"}, "not found"),
        ({"remove": ["no such book"]}, "not in the database"),
        ({"source": {"one": b""}, "remove": ["one"]}, "also in the source"),
        ({"prune": True}, "needs a source"),
    ]:
        with pytest.raises(HideleafError, match=message):
            hideleaf.pir.update("library.pir", **options)
    assert Path("library.pir").read_bytes() == before


def test_two_updates_at_once_do_not_lose_one(books, fetch):
    def rows_read_during_another_update():
        hideleaf.pir.update("library.pir", {"quick": b"1"})
        yield {"id": "slow", "text": "2"}

    build(books)
    with pytest.raises(HideleafError, match="another program"):
        hideleaf.pir.update("library.pir", rows_read_during_another_update())
    assert fetch(["quick", "slow"]).found == ["quick"]
