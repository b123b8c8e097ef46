"""One long document does not set the price of the others."""

import os

import pytest
from pir_samples import Liar, flipped, links_to, shelf

import hideleaf
from hideleaf import MismatchError
from hideleaf.pir import _editor
from hideleaf.pir._wire import QUERY

DOCUMENTS = shelf(300) | {"long": os.urandom(5000), "longest": os.urandom(60_000)}


def build(source, **options):
    return hideleaf.pir.build(source, output="library.pir", size_classes=True, **options)


@pytest.fixture
def traffic(fetch):
    def of(name, **options):
        fetch([name], links=(links := links_to()), **options)
        return [exchange for exchange in links[0].traffic if exchange.route == QUERY]

    return of


@pytest.mark.parametrize(
    "options",
    [{}, {"scheme": "dpf", "layout": "basic"}, {"scheme": "xor", "symmetric": True}],
    ids=str,
)
def test_a_usual_fetch_is_cheap_and_all_come_back(needs_extra, fetch, traffic, caplog, options):
    plain = hideleaf.pir.build(DOCUMENTS, output="plain.pir", **options)
    assert "`size_classes=True` would make most" in caplog.text
    built = build(DOCUMENTS, **options)
    assert built.download_bytes < plain.download_bytes / 10
    assert [each.documents for each in built.size_classes] == [300, 1, 1]
    assert traffic("d1") == traffic("d299") == traffic("nothing")
    assert built.servers * sum(each.received - 32 for each in traffic("d1")) == built.download_bytes
    assert "could see" not in caplog.text
    assert fetch(DOCUMENTS).documents == DOCUMENTS
    assert "one of 1 in its size class" in caplog.text


def test_a_reader_can_pay_to_hide_the_class(fetch, traffic):
    build(DOCUMENTS, scheme="xor")
    hidden = [traffic(name, hide_length=True) for name in ("d1", "long", "longest", "nothing")]
    assert hidden == [traffic("longest")] * 4
    assert fetch(["d1", "long"], hide_length=True).documents["long"] == DOCUMENTS["long"]


def test_an_altered_directory_page_does_not_change_how_much_is_asked(fetch, traffic):
    build(DOCUMENTS)
    liar = Liar(lambda route, k, sent: flipped(sent, 35) if (route, k) == (QUERY, 0) else sent)
    with pytest.raises(MismatchError):
        fetch(["long"], links=[liar])
    assert [exchange for exchange in liar.traffic if exchange.route == QUERY] == traffic("long")


def test_a_publisher_cannot_give_a_document_a_span_of_its_own(fetch, monkeypatch):
    honest = _editor.write_long_list
    monkeypatch.setattr(
        _editor, "write_long_list", lambda usual, _: honest(usual, {bytes(16): usual + 1})
    )
    build(DOCUMENTS)
    with pytest.raises(MismatchError, match="invalid size classes"):
        fetch(["d1"])


def test_updates_move_ids_and_keywords_between_classes(fetch, traffic):
    build([{"id": f"d{k}", "text": "short", "tags": "all"} for k in range(20)], keywords="tags")
    usual = len(traffic("d1"))
    hideleaf.pir.update("library.pir", {"d0": (long := os.urandom(9000))})
    assert fetch(["all"], keyword=True, matches=2).documents == {"d0": long, "d1": b"short"}
    assert len(traffic("d1")) == usual and traffic("d0") != traffic("d1")
    hideleaf.pir.update("library.pir", {"d0": b"short again"})
    assert traffic("d0") == traffic("d1")
