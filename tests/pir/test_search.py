"""Private search: its ranking, its traffic, and what it does with a lie."""

import json
import math
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pir_samples import FROZEN_2, Liar, flipped, links_to, shelf

import hideleaf
from hideleaf import HideleafError, MismatchError
from hideleaf.pir import _indexing, _search
from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._local import LocalLink
from hideleaf.pir._postings import read_varints, word_key, write_varints
from hideleaf.pir._wire import MANIFEST, SEARCH
from hideleaf.pir._words import words_of
from hideleaf.spec.headers import read_header, write_header

QUERIES = ["w0", "w0 w1 w2 w3 w4 w5", "w700", "nothing here", "", "?!", "w9 " * 300]
QUERIES.append(" ".join(f"w{k}" for k in range(40)))


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(_search, "pause_seconds", lambda *_: 1e-6)


def build(source, **options):
    return hideleaf.pir.build(source, output="library.pir", search=True, **options)


def search(query, links=None, **options):
    return _search.search_through(links or links_to(), query, cache=None, **options)


def found(query):
    return [(hit.id, hit.title) for hit in search(query).hits]


def clear_bm25(documents, query):
    counts = {name: Counter(text.split()) for name, text in documents.items()}
    mean, scores = np.mean([each.total() for each in counts.values()]), Counter()
    for word in set(query.encode().split()):
        having = {name: each for name, each in counts.items() if word in each}
        idf = math.log((len(counts) + 1) / (len(having) + 0.5))
        for name, each in having.items():
            scores[name] += idf * 2.2 / (1 + (0.3 + 0.9 * each.total() / mean) / each[word])
    return scores


@pytest.mark.parametrize("scheme", ["lwe", "xor", "dpf"])
def test_the_scores_are_those_of_bm25_over_the_clear_text(scheme):
    documents, generator = shelf(600), random.Random(0)
    build(documents, scheme=scheme)
    links = links_to()
    for size in (1, 2, 3, 6):
        query = " ".join(generator.sample(documents[f"d{size}"].decode().split() * 6, size))
        result, expected = search(query, links), clear_bm25(documents, query)
        scores = [hit.score for hit in result.hits]
        assert result.exact and scores == pytest.approx([expected[hit.id] for hit in result.hits])
        assert scores == pytest.approx([score for _, score in expected.most_common(10)])


def test_lists_too_long_to_read_give_their_best_postings_and_say_so(monkeypatch):
    monkeypatch.setattr(_indexing._Postings, "block_bytes", lambda _: 192)
    build(documents := shelf(6000), scheme="xor")
    result = search("w0")
    assert not result.exact
    best = [score for _, score in clear_bm25(documents, "w0").most_common(10)]
    assert [hit.score for hit in result.hits] == pytest.approx(best)


@pytest.mark.parametrize("scheme", ["lwe", "dpf"])
def test_every_query_makes_the_same_traffic_and_leaves_the_same_cache(scheme, tmp_path):
    built, seen = build(shelf(600), scheme=scheme), set()
    for place, query in enumerate(QUERIES):
        links, cache = links_to(), tmp_path / f"cache{place}"
        for _ in range(2):
            result = _search.search_through(links, query, cache=cache)
        kept = {path.relative_to(cache): path.read_bytes() for path in cache.rglob("*.json")}
        seen.add(repr([[link.traffic for link in links], sorted(kept.items())]))
    assert len(seen) == 1 and result.ignored == [f"w{k}" for k in range(24, 40)]
    last = [exchange for link in links for exchange in link.traffic[-2:]]
    assert sum(exchange.sent - 32 for exchange in last) == built.search.upload_bytes
    assert sum(exchange.received - 32 for exchange in last) == built.search.download_bytes


def test_the_time_of_ranking_is_hidden_and_titles_are_read_after_closing(monkeypatch):
    build(shelf(50), scheme="dpf")
    clock, events, rank, read = [0.0], [], _search.rank, _search.read_record
    monkeypatch.setattr(_search, "pause_seconds", lambda *_: 8)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock[0] + seconds))
    monkeypatch.setattr(LocalLink, "close", lambda _: events.append("close"))
    monkeypatch.setattr(_search, "read_record", lambda r: events.append("read") or read(r))
    for spent in (0, 3, 7.5, 9):
        clock[0] = 0
        monkeypatch.setattr(
            _search, "rank", lambda *a, s=spent: clock.__setitem__(0, s) or rank(*a)
        )
        search("w0")
    assert clock[1:] == [8, 8, 8, 16] and events[:3] == ["close", "close", "read"]


@pytest.mark.parametrize("scheme", ["lwe", "dpf"])
@pytest.mark.parametrize(("spoiled", "at"), [(0, 35), (0, -1), (1, 35), (1, -1)])
def test_an_altered_answer_is_an_error_after_the_usual_traffic(scheme, spoiled, at):
    build(shelf(50), scheme=scheme)
    search("")
    search("", honest := links_to())
    for query in ("w0 w5", "nothing"):
        liar = Liar(lambda r, k, sent: flipped(sent, at) if (r, k) == (SEARCH, spoiled) else sent)
        with pytest.raises(MismatchError, match="not what the publisher signed"):
            search(query, [liar, *links_to()[1:]])
        assert liar.traffic == honest[0].traffic


@pytest.mark.parametrize("value", [b"", b"\x80", b"\0\1", b"\x7f\1", b"\xff" * 9 + b"\1"])
def test_a_publisher_cannot_mark_a_word_with_a_bad_list(monkeypatch, value):
    monkeypatch.setattr(_indexing._Postings, "values", lambda *_: [(word_key("w0"), [value])])
    build(shelf(5), scheme="xor")
    search("")
    search("nothing", miss := links_to())
    with pytest.raises(MismatchError):
        search("w0", hit := links_to())
    assert hit[0].traffic == miss[0].traffic


def test_the_extras_are_signed_with_their_library():
    def header():
        return read_header(DatabaseFile("library.pir").signed_manifest, "library manifest", 1, "")

    build(shelf(5))
    old = header()
    hideleaf.pir.update("library.pir", {"new": b"text"})
    for stale in (["extras"], ["extras", "extras_signature"]):
        forged = write_header("library manifest", 1, header() | {k: old[k] for k in stale}).encode()
        with pytest.raises(MismatchError, match="signature"):
            search("w0", [Liar(lambda r, _, sent, f=forged: f if r == MANIFEST else sent)])


def test_a_version_that_a_search_has_seen_holds_for_a_fetch_too(fetch):
    build(shelf(5))
    first = Path("library.pir").read_bytes()
    hideleaf.pir.update("library.pir", {"new": b"text"})
    search("text")
    Path("library.pir").write_bytes(first)
    with pytest.raises(MismatchError, match="later or different"):
        fetch(["d1"])


def test_updates_leave_what_a_new_build_would_find(fetch):
    documents = shelf(80)
    build(documents, scheme="dpf")
    changes = {"d1": b"zebra w3", "new": b"zebra zebra w0"}
    hideleaf.pir.update("library.pir", changes, remove="d2")
    updated = [search(query).hits for query in ("zebra", "w0 w3")]
    assert fetch(["d1"]).documents == {"d1": b"zebra w3"}
    build({name: text for name, text in (documents | changes).items() if name != "d2"})
    assert updated == [search(query).hits for query in ("zebra", "w0 w3")]
    before = DatabaseFile("library.pir").manifest.extras
    hideleaf.pir.update("library.pir")
    assert DatabaseFile("library.pir").manifest.extras == before
    hideleaf.pir.update("library.pir", remove=list({*documents, "new"} - {"d2"}))
    assert found("zebra") == [] and b"zebra" not in Path("library.pir").read_bytes()


def test_titles_come_from_their_column_and_are_searched_and_kept():
    rows = [
        {"id": "a", "Title": "Émile,\nor On Education", "text": "A treatise", "tags": "pedagogy"},
        {"id": "b", "Title": "", "text": "\n  The Social Contract\nA treatise", "tags": ""},
        {"id": "c", "Title": "x" * 200, "text": "long", "tags": ""},
    ]
    build(rows, keywords="tags", scheme="xor")
    assert found("EMILE") == found("pedagogy") == [("a", "Émile, or On Education")]
    assert found("contract") == [("b", "The Social Contract")]
    assert found("long") == [("c", "x" * 119 + "…")]
    hideleaf.pir.update("library.pir", [{"id": "a", "text": "A novel"}])
    assert found("novel") == [("a", "Émile, or On Education")]
    hideleaf.pir.update("library.pir", [{"id": "a", "text": "A novel", "n": "Julie"}], title="n")
    assert found("novel") == [("a", "Julie")] and search("emile novel").unmatched == ["emile"]


def test_files_are_searched_as_editors_save_them_and_others_by_name(caplog):
    files = {coding: "Café\r\nmenu".encode(coding) for coding in ("utf-8", "utf-8-sig", "utf-16")}
    build(files | {"wine list.pdf": b"%PDF-1.7 menu", "e" * 4096: b"", "x.png": b"\x89PNG"})
    assert sorted(found("cafe")) == [(name, "Café") for name in sorted(files)]
    assert found("wine") == [("wine list.pdf", "wine list.pdf")]
    assert "2 document(s) are not text" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": True, "symmetric": True}, "choose one"),
        ({"search": True, "scheme": "qr"}, "fast scheme|extra"),
        ({"search": True, "title": "t"}, "must be a table"),
        ({"title": "t"}, "`search=True`"),
    ],
)
def test_bad_options_write_nothing(options, message):
    with pytest.raises(HideleafError, match=message):
        hideleaf.pir.build({"a": b"text"}, output="library.pir", **options)
    assert list(Path().iterdir()) == []


def test_a_bad_query_asks_nothing_and_a_plain_library_says_what_it_lacks():
    hideleaf.pir.build({"a": b"text"}, output="library.pir")
    links = links_to()
    for query, k in [("x" * 1001, 10), (None, 10), ("x", 0), ("x", 101)]:
        with pytest.raises(HideleafError, match=r"1,000 characters|`k=`"):
            search(query, links, k=k)
    assert links[0].traffic == []
    with pytest.raises(HideleafError, match="cannot be searched"):
        search("text")


@given(st.lists(st.integers(0, 2**42 - 1), min_size=1))
def test_varints_come_back(numbers):
    assert read_varints(write_varints(np.array(numbers))).tolist() == numbers


def test_the_frozen_words():
    for text, words in json.loads((FROZEN_2 / "words.json").read_text("utf-8")).items():
        assert words_of(text) == words.split()
