"""Servers that lie, publishers that change, and readers that pry."""

import shutil
import time
from pathlib import Path

import pytest
from pir_samples import Liar, flipped

import hideleaf
from hideleaf import HideleafError, MismatchError, StoredFileError
from hideleaf.pir._cache import Cache
from hideleaf.pir._database import DatabaseFile, Inventory
from hideleaf.pir._directory import ClearCodec, EncryptedCodec, Entry, id_name, read_page
from hideleaf.pir._local import LocalLink
from hideleaf.pir._oprf import Evaluator
from hideleaf.pir._wire import MANIFEST, PARTS, QUERY
from hideleaf.spec.headers import read_header, write_header
from hideleaf.spec.keys import Key


def build(source, **options):
    return hideleaf.pir.build(source, output="library.pir", **options)


@pytest.mark.parametrize("scheme", ["lwe", "xor", "dpf"])
@pytest.mark.parametrize("spoiled", [0, 1], ids=["directory", "document"])
def test_an_altered_answer_is_an_error_after_the_usual_traffic(books, fetch, scheme, spoiled):
    others = [LocalLink("library.pir") for _ in range(build(books, scheme=scheme).servers - 1)]
    honest = LocalLink("library.pir")
    fetch(["one"])
    fetch(["one"], links=[honest, *others])
    for name in ("one", "longest", "no such book"):
        liar = Liar(lambda r, k, reply: flipped(reply, 35) if (r, k) == (QUERY, spoiled) else reply)
        with pytest.raises(MismatchError, match="not what the publisher signed"):
            fetch([name], links=[liar, *others], output="out")
        assert liar.traffic == honest.traffic
        assert not Path("out").exists()


@pytest.mark.parametrize("lie", [lambda reply: reply[:-4], lambda reply: flipped(reply, 0)])
def test_a_short_or_unbound_answer_is_refused(books, fetch, lie):
    build(books)
    with pytest.raises(MismatchError, match="cut off, altered or stale"):
        fetch(
            ["one"], links=[Liar(lambda route, _, reply: lie(reply) if route == QUERY else reply)]
        )


def test_a_stale_hint_from_the_server_is_refused_before_any_query(books, fetch):
    build(books)
    old = DatabaseFile("library.pir")
    stale = bytes(old.parts[old.manifest.hint.sha256])
    hideleaf.pir.update("library.pir", {"one": b"new"})
    liar = Liar(lambda route, _, reply: stale if len(reply) == len(stale) else reply)
    with pytest.raises(MismatchError, match="stale or altered hint"):
        fetch(["one"], links=[liar])
    assert QUERY not in [exchange.route for exchange in liar.traffic]


def test_a_stale_hint_that_got_past_the_cache_gives_no_wrong_bytes(books, fetch, monkeypatch):
    build(books)
    old = DatabaseFile("library.pir")
    stale, honest = bytes(old.parts[old.manifest.hint.sha256]), Cache.index_and_hint
    hideleaf.pir.update("library.pir", {"one": b"new"})
    monkeypatch.setattr(Cache, "index_and_hint", lambda *a: (honest(*a)[0], stale))
    with pytest.raises(MismatchError):
        fetch(["longest"])


def test_a_damaged_cached_hint_is_replaced_before_any_query(books, fetch):
    build(books)
    fetch(["one"])
    (hint,) = Path("cache").rglob("hint")
    hint.write_bytes(flipped(hint.read_bytes(), 7))
    link = LocalLink("library.pir")
    assert fetch(["longest"], links=[link]).documents["longest"] == books["longest"]
    assert link.traffic[1].route.startswith(PARTS)


@pytest.mark.parametrize("entry", [Entry(2**60, 5, 1, b""), Entry(0, 2**31, 1, b"")])
def test_a_publisher_cannot_mark_a_document_with_a_bad_entry(books, fetch, monkeypatch, entry):
    honest = ClearCodec.write_entry
    monkeypatch.setattr(
        ClearCodec, "write_entry", lambda self, handle, _: honest(self, handle, entry)
    )
    build(books)
    fetch(["no such book"])
    miss, hit = LocalLink("library.pir"), LocalLink("library.pir")
    fetch(["no such book"], links=[miss])
    with pytest.raises(MismatchError):
        fetch(["one"], links=[hit])
    assert hit.traffic == miss.traffic


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"n": 16, "log2_q": 32, "sigma": 0.0, "p": 256}}, "security parameters"),
        ({"blocks": 2**21}, "limits"),
        ({"span": 10**6}, "limits"),
        ({"hint": None}, "limits"),
        ({"scheme": "os"}, "newer hideleaf"),
        ({"block_bytes": 100}, "altered"),
    ],
)
def test_even_a_signed_manifest_cannot_weaken_the_client(books, fetch, change, message):
    key = Key.read(build(books).key)
    forged = DatabaseFile("library.pir").manifest.model_copy(update=change).signed(key)
    liar = Liar(lambda route, _, reply: forged)
    with pytest.raises(HideleafError, match=message):
        fetch(["one"], links=[liar])
    assert len(liar.traffic) == 1


@pytest.mark.parametrize(("version", "message"), [(1, "signature"), (2, "newer hideleaf")])
def test_an_edited_or_newer_manifest_is_refused(books, fetch, version, message):
    build(books)
    header = read_header(DatabaseFile("library.pir").signed_manifest, "library manifest", 1, "")
    body = {"library": header["library"] | {"version": 9}, "signature": header["signature"]}
    edited = write_header("library manifest", version, body).encode()
    with pytest.raises(HideleafError, match=message):
        fetch(["one"], links=[Liar(lambda route, _, reply: edited if route == MANIFEST else reply)])


def test_the_publisher_is_pinned_on_first_use_or_by_fingerprint(books, fetch, caplog):
    first = build(books).publisher
    assert fetch(["one"]).publisher == first and first in caplog.text
    second = build(books, key="other.key").publisher
    with pytest.raises(MismatchError, match="first seen"):
        fetch(["one"])
    with pytest.raises(MismatchError, match="but `publisher=` differs"):
        fetch(["one"], publisher=first)
    for typed in ("", first[:16]):
        with pytest.raises(HideleafError, match="64 hexadecimal"):
            fetch(["one"], publisher=typed)
    assert fetch(["one"], publisher=f" {second[:8].upper()}:{second[8:]}\n").found == ["one"]
    assert fetch(["one"]).publisher == second


def test_a_rollback_and_an_expired_version_are_refused(books, fetch, monkeypatch):
    build(books, valid_days=2)
    shutil.copy("library.pir", "old.pir")
    hideleaf.pir.update("library.pir")
    fetch(["one"])
    with pytest.raises(MismatchError, match="version 2 has been seen"):
        fetch(["one"], "old.pir")
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(MismatchError, match="expired"):
        fetch(["one"])
    hideleaf.pir.update("library.pir")
    assert fetch(["one"]).version == 3


def test_two_servers_must_be_two_and_alike(books, fetch):
    build(books, scheme="xor")
    old = LocalLink("library.pir")
    with pytest.raises(HideleafError, match="two independent servers"):
        fetch(["one"], links=[old])
    hideleaf.pir.update("library.pir")
    with pytest.raises(MismatchError, match="two servers differ"):
        fetch(["one"], links=[old, LocalLink("library.pir")])


def test_the_whole_of_a_symmetric_library_opens_only_to_the_names_evaluated(needs_extra):
    texts = {f"patient-{k}": f"diagnosis number {k}".encode() for k in range(50)}
    built = build(texts, symmetric=True)
    database, codec = DatabaseFile("library.pir"), EncryptedCodec()
    public = database.blocks.tobytes() + b"".join(database.parts.values())
    assert b"patient" not in public and b"diagnosis" not in public
    assert database.oprf_secret.hex().encode() not in database.signed_manifest
    assert Path("library.pir").stat().st_mode & 0o077 == 0
    handle, opened = Evaluator(database.oprf_secret).handle(id_name("patient-7")), []
    for page in database.index.pages:
        for stored in read_page(database.blocks[page].tobytes(), codec.entry_bytes).values():
            try:
                opened.append(codec.read_entry(handle, stored))
            except ValueError:
                continue
    (entry,) = opened
    stored = Inventory.decrypt(bytes(database.encrypted_inventory), Key.read(built.key)).documents
    assert len({document.key for document in stored.values()}) == 50
    assert sorted(stored, key=lambda name: stored[name].offset) != list(texts)
    assert codec.decrypt(entry.key, public[entry.offset :][: entry.size]).endswith(b"number 7")


def test_a_server_cannot_give_a_reader_an_oprf_key_of_its_own(needs_extra, books, fetch):
    build(books, symmetric=True)
    link = LocalLink("library.pir")
    link.service.evaluator = Evaluator(bytes(32))
    with pytest.raises(MismatchError, match="another key"):
        fetch(["one"], links=[link])


def test_a_cut_altered_or_newer_database_is_refused(books):
    build(books)
    hideleaf.pir.update("library.pir", {"one": b"new"})
    whole = Path("library.pir").read_bytes()
    places = [20, 5000, 30_000, len(whole) // 2, *range(-4500, 0, 150), -1, -8]
    cuts = [whole[:size] for size in (0, 13, 20, 4096, len(whole) // 2, len(whole) - 1)]
    for content in [*cuts, whole + b"\n", *(flipped(whole, at) for at in places)]:
        Path("bad.pir").write_bytes(content)
        with pytest.raises(StoredFileError):
            DatabaseFile("bad.pir")
    newer = whole.replace(b'"format":1,"kind":"library d', b'"format":3,"kind":"library d')
    Path("bad.pir").write_bytes(newer)
    with pytest.raises(StoredFileError, match="newer hideleaf"):
        DatabaseFile("bad.pir")
