"""The browser's client against the Python one, and against servers that lie."""

import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from pir_samples import FROZEN_2, flipped, shelf
from playwright.sync_api import Error

import hideleaf
from hideleaf.pir import _editor, _indexing
from hideleaf.pir._http import HttpLink
from hideleaf.pir._postings import word_key
from hideleaf.pir._schemes.lwe import _thresholds
from hideleaf.spec.headers import read_header, write_header

ANYWHERE = {"allow_origin": "*"}
LONG = {"long": b"page " * 4000}
STREAM = hashlib.shake_128(b"not random").digest(1 << 20)
REPLAY = """(stream) => {
  const bytes = Uint8Array.from(stream.match(/../g), (pair) => parseInt(pair, 16));
  let at = 0;
  crypto.getRandomValues = (out) => out.set(bytes.subarray(at, (at += out.length)));
}"""


def module(page, name, code, given=None):
    """Run an expression that has a module of the page as `it`, and `given`."""
    run = f'async (given) => {{ const it = await import("/reader/{name}.js"); return {code} }}'
    return page.evaluate(run, given)


class Client:
    """Calls `search` and `get` on a blank page of the first server, and lists their requests."""

    def __init__(self, page, urls):
        self.page, self.urls, self._seen = page, urls, []
        page.goto(f"{urls[0]}/reader/style.css")
        page.on("request", lambda sent: "/v1/" in sent.url and self._seen.append(sent))

    def call(self, name, *arguments):
        self._seen.clear()
        store = 'new (await import("/reader/store.js")).Store()'
        code = f"it.{name}({{servers: given[0], store: {store}}}, ...given[1])"
        code += ".then((got) => ({...got, content: got.content && [...got.content]}))"
        return module(self.page, name, code, [self.urls, list(arguments)])

    def read(self, name, hide_length=False):
        content = self.call("get", name, hide_length)["content"]
        return None if content is None else bytes(content)

    def requests(self):
        return sorted(((sent.url, sent.post_data_buffer) for sent in self._seen), key=by_server)

    def sizes(self):
        return [(url, len(body or b"")) for url, body in self.requests()]

    def hears(self, route, lie):
        """Pass the first server's replies on this route through `lie`, with their number."""
        heard = []

        def relay(request):
            heard.append(reply := request.fetch())
            request.fulfill(response=reply, body=lie(reply.body(), len(heard) - 1))

        self.page.unroute_all()
        self.page.route(f"{self.urls[0]}/v1/pir/{route}", relay)


def by_server(request):
    return request[0].partition("/v1/")[0]


@pytest.fixture
def library(served, page):
    def library(source, **options):
        made = served(source, ANYWHERE, **{"search": True, "size_classes": True} | options)
        return Client(page, made.urls)

    return library


@pytest.mark.parametrize(
    "scheme", ["lwe", *(pytest.param(name, marks=pytest.mark.slow) for name in ("dpf", "xor"))]
)
def test_with_the_same_randomness_it_sends_what_python_sends(library, monkeypatch, scheme):
    documents = shelf(700) | LONG
    client = library(documents, scheme=scheme, block_bytes=128)
    sent, request = [], HttpLink.request

    def recorded(link, route, body, limit):
        sent.append((link.name + route, body))
        return request(link, route, body, limit)

    def both(name, argument, *more):
        sent.clear()
        taken = [0]

        def replayed(size):
            taken.append(taken[-1] + size)
            return STREAM[taken[-2] : taken[-1]]

        with monkeypatch.context() as patch:
            patch.setattr(HttpLink, "request", recorded)
            patch.setattr(f"hideleaf.pir._schemes.{scheme}.os", SimpleNamespace(urandom=replayed))
            expected = getattr(hideleaf.pir, name)(argument, server=client.urls)
        client.page.evaluate(REPLAY, STREAM[: taken[-1]].hex())
        got = client.call(name, argument, *more)
        assert taken[-1] <= len(STREAM) and client.requests() == sorted(sent, key=by_server)
        return expected, got

    for query in ("W0 w17, w700 absent w0", " ".join(f"w{k}" for k in range(30))):
        expected, got = both("search", query)
        hits = [vars(hit) | {"score": pytest.approx(hit.score)} for hit in expected.hits]
        assert len(hits) == 10 and got["hits"] == hits
        assert all(got[key] == getattr(expected, key) for key in ("unmatched", "ignored", "exact"))
    assert bytes(both("get", "d7", False)[1]["content"]) == documents["d7"]
    assert both("get", "absent", False)[1]["content"] is None


def test_the_frozen_vectors_and_library(page, needs_extra):
    shutil.copy(FROZEN_2 / "dpf.pir", "frozen.pir")
    with (
        hideleaf.pir.serve("frozen.pir", port=0) as first,
        hideleaf.pir.serve("frozen.pir", port=0, allow_origin=first.url) as second,
    ):
        client = Client(page, [first.url, second.url])
        hits = client.call("search", "CAFES 東京")["hits"]
        assert [(hit["id"], hit["title"]) for hit in hits] == [("b", "東京の本"), ("a", "Cafés")]
        assert client.read("long") == b"page " * 400
        vectors = (FROZEN_2 / "words.json").read_text("utf-8")
        words = module(page, "words", "Object.keys(JSON.parse(given)).map(it.wordsOf)", vectors)
        assert words == [each.split() for each in json.loads(vectors).values()]
        table = module(page, "noise", "Array.from(it.THRESHOLDS, String)")
        assert table == list(map(str, _thresholds()))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["lwe", "dpf"])
def test_every_query_makes_the_same_requests_and_a_lie_changes_none(library, scheme):
    client = library(shelf(50) | LONG, scheme=scheme)
    jobs = {
        "search": [("search", q) for q in ("w0 w5", "nothing", "", "w1 " * 9 + "a b c d e f g")],
        "query": [("get", name, False) for name in ("d1", "d2", "absent")],
    }
    for route, calls in jobs.items():
        client.call(*calls[0])
        seen = {repr((client.call(*call)["traffic"], client.sizes())) for call in calls}
        honest = client.sizes()
        assert len(seen) == 1
        for spoiled, at, call in [(0, 35, calls[0]), (0, -1, calls[-1]), (1, -1, calls[0])]:
            client.hears(
                route, lambda got, k, n=spoiled, at=at: flipped(got, at) if k == n else got
            )
            with pytest.raises(Error, match="not what the publisher signed"):
                client.call(*call)
            assert client.sizes() == honest


@pytest.mark.slow
def test_an_altered_manifest_part_or_reply_is_refused(library):
    client = library(shelf(5))

    def changed(member, **changes):
        def lie(signed, _):
            header = read_header(signed, "library manifest", 1, "")
            return write_header("library manifest", 1, header | {member: header[member] | changes})

        return lie

    for route, lie, message in [
        ("manifest", changed("library", version=9), "signature"),
        ("manifest", changed("extras", long_list={"sha256": "0" * 64, "size": 4}), "signature"),
        ("manifest", lambda *_: b"<html>", "no hideleaf library"),
        ("parts/*", lambda got, _: flipped(got, 0), "Nothing was asked"),
        ("search", lambda got, _: flipped(got, 0), "altered or stale"),
        ("search", lambda got, _: got[:-1], "cut off"),
        ("search", lambda got, _: got + b"!", "more than was asked"),
    ]:
        client.hears(route, lie)
        with pytest.raises(Error, match=message):
            client.call("search", "w0")


@pytest.mark.slow
@pytest.mark.parametrize("value", [b"", b"\x80", b"\x7f\1", b"\xff" * 9 + b"\1"])
def test_a_publisher_cannot_mark_a_word_with_a_bad_list(library, monkeypatch, value):
    monkeypatch.setattr(_indexing._Postings, "values", lambda *_: [(word_key("w0"), [value])])
    client = library(shelf(5), scheme="dpf")
    client.call("search", "")
    client.call("search", "nothing")
    miss = client.sizes()
    with pytest.raises(Error, match="not what the publisher signed"):
        client.call("search", "w0")
    assert client.sizes() == miss


@pytest.mark.slow
def test_a_publisher_cannot_mark_a_document_with_a_class_of_its_own(library, monkeypatch):
    listed = (1).to_bytes(4, "little") + bytes(16) + (3).to_bytes(4, "little")
    monkeypatch.setattr(_editor.Editor, "long_list", lambda *_: listed)
    client = library(shelf(50) | LONG, scheme="dpf")
    with pytest.raises(Error, match="invalid size classes"):
        client.read("d1")
    assert not any(body for _, body in client.requests())


@pytest.mark.slow
def test_the_hint_is_kept_and_patched_and_no_earlier_version_is_taken(library):
    client = library(shelf(300), search=False)
    first = Path("library.pir").read_bytes()
    cold = client.call("get", "d1", False)["traffic"]["received"]
    for text in (b"second", b"third"):
        hideleaf.pir.update("library.pir", {"d1": text})
    client.page.reload()
    got = client.call("get", "d1", False)
    assert bytes(got["content"]) == b"third" and got["traffic"]["received"] < cold / 10
    client.page.reload()
    assert client.read("d1") == b"third" and "parts" not in repr(client.sizes())

    Path("earlier.pir").write_bytes(first)
    Path("earlier.pir").replace("library.pir")
    with pytest.raises(Error, match="later or different"):
        client.read("d1")
    hideleaf.pir.build(shelf(5), output="library.pir", key="another.key")
    with pytest.raises(Error, match="first seen"):
        client.read("d1")


@pytest.mark.slow
def test_libraries_and_servers_that_it_must_not_use(library, page):
    client = library(shelf(5), scheme="dpf", valid_days=1)
    first, second = client.urls
    for urls, message in [
        ([first], "two independent"),
        ([first, first + "/"], "same server"),
        ([first, second.replace("http", "ftp")], "looks like"),
        ([first, second + "/?x"], "looks like"),
    ]:
        client.urls = urls
        with pytest.raises(Error, match=message):
            client.read("d1")
    client.urls = [first, second]
    firsts = page.request.get(f"{first}/v1/pir/manifest", headers={"Origin": first})
    page.route(f"{second}/**", lambda route: route.fulfill(response=firsts))
    with pytest.raises(Error, match="same server"):
        client.read("d1")
    page.unroute_all()
    page.evaluate("() => { const later = Date.now() + 2 * 86400e3; Date.now = () => later }")
    with pytest.raises(Error, match="expired"):
        client.read("d1")
    hideleaf.pir.build(shelf(5), output="library.pir", scheme="dpf", symmetric=True)
    with pytest.raises(Error, match="hideleaf pir get"):
        client.read("d1")
    assert not page.posts


@pytest.mark.slow
def test_ranking_ends_after_a_whole_number_of_pauses(library, page):
    library(shelf(5), scheme="dpf")
    timed = """Promise.all(given.map(async (spent) => {
      let now = 0, woken;
      performance.now = () => now;
      window.setTimeout = (wake, delay) => { woken = now + delay; wake(); };
      const waiting = it.inWholePauses(8, () => (now = spent)), when = woken;
      return (await waiting, when);
    }))"""
    assert module(page, "search", timed, [0, 3, 7.5, 9]) == [8, 8, 8, 16]
