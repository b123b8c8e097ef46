"""Whole fetches, against real servers on loopback."""

import datetime
import ipaddress
import socket
from pathlib import Path
from unittest.mock import Mock

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import hideleaf
from hideleaf import HideleafError, MismatchError

httpx = pytest.importorskip("httpx")

from hideleaf.pir import _client, _http  # noqa: E402

EDGES = ["empty", "one", "longest", "Žižek/日本語.txt"]
FAST = [
    {"scheme": "lwe"},
    {"scheme": "xor"},
    {"scheme": "xor", "layout": "basic"},
    {"scheme": "dpf"},
    {"scheme": "lwe", "symmetric": True},
    {"scheme": "dpf", "symmetric": True},
]


class Wiretap(httpx.HTTPTransport):
    """Records all that an observer of the real connections sees, apart from the bodies."""

    def __init__(self):
        super().__init__()
        self.seen, self.bodies, self.before = [], [], lambda request: None
        self.closed = 0

    def handle_request(self, request):
        self.before(request)
        response = super().handle_request(request)
        reply = [(name, value) for name, value in response.headers.raw if name != b"date"]
        self.seen.append((str(request.url), request.headers.raw, response.status_code, reply))
        self.bodies.append(request.content)
        return response

    def close(self):
        self.closed += 1
        super().close()

    def shape_of(self, action):
        self.seen.clear()
        action()
        return sorted(self.seen, key=lambda exchange: httpx.URL(exchange[0]).port)


@pytest.fixture
def wiretap(monkeypatch):
    monkeypatch.setattr(_http, "_transport", tap := Wiretap())
    return tap


@pytest.mark.parametrize("options", FAST, ids=str)
def test_every_document_comes_back_exactly(served, books, options):
    got = served(books, **options).get([*books, "no such book", "ONE", ""])
    assert got.documents == books
    assert got.absent == ["no such book", "ONE", ""]


@pytest.mark.parametrize("options", FAST, ids=str)
def test_two_ids_and_a_miss_make_the_same_traffic(served, books, wiretap, options):
    library = served(books, **options)
    library.get("one")
    shapes = [wiretap.shape_of(lambda n=name: library.get(n)) for name in [*EDGES, "x" * 999]]
    assert len(shapes[0]) >= 3 and all(shape == shapes[0] for shape in shapes)
    queries = list(filter(None, wiretap.bodies))
    assert len(set(queries)) == len(queries)


def test_connections_end_before_any_work_that_follows_the_document(
    served, books, wiretap, monkeypatch
):
    closed_by_then, honest = [], _client.read_record
    monkeypatch.setattr(
        _client, "read_record", lambda r: closed_by_then.append(wiretap.closed) or honest(r)
    )
    served(books, scheme="xor").get("longest", output="out")
    assert closed_by_then == [2]


@pytest.mark.parametrize("scheme", ["qr", "phi"])
@pytest.mark.slow
def test_the_slow_schemes_are_exact_and_uniform_too(served, books, wiretap, scheme):
    small = {name: books[name][:150] for name in EDGES}
    library, shapes, found = served(small, scheme=scheme), [], {}
    for name in [*small, "no such book"]:
        shapes.append(wiretap.shape_of(lambda n=name: found.update(library.get(n).documents)))
    assert found == small
    assert all(shape == shapes[1] for shape in shapes[1:])
    query = wiretap.bodies[-1]
    even_modulus = query[:32] + bytes(len(query) - 32)
    assert httpx.post(library.urls[0] + "/v1/pir/query", content=even_modulus).status_code == 400


@pytest.mark.parametrize("options", [FAST[0], FAST[1], FAST[5]], ids=str)
def test_bad_requests_are_refused_and_the_server_stays_up(served, books, wiretap, options):
    library = served(books, **options)
    library.get("one")
    good, url = wiretap.bodies[-1], httpx.URL(library.urls[0])
    cases = [
        ("query", b"", 400),
        ("query", good[:32], 400),
        ("query", good[:-1], 400),
        ("query", bytes(32) + good[32:], 409),
        ("query", good * 2000, 413),
        ("query", iter([good] * 2000), 413),
        ("oprf", good[:32] + b"\xff" * 32, 400),
        ("oprf", good[:32] + bytes(32 * 1001), 413),
        ("manifest", b"", 405),
    ]
    if options["scheme"] == "dpf":
        cases.append(("query", good[:32] + bytes(31), 400))
    with httpx.Client(base_url=url.join("/v1/pir/"), trust_env=False) as client:
        for route, body, status in cases:
            assert client.post(route, content=body).status_code == status, (route, status)
        assert client.get("parts/..%2Flibrary.pir").status_code == 404
    with socket.create_connection((url.host, url.port), timeout=5) as connection:
        # The refusal comes although the terabyte never does.
        connection.sendall(
            b"POST /v1/pir/query HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000000000\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert library.get("longest").documents["longest"] == books["longest"]


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        (["http://library.example"], "plain HTTP"),
        (["https://a.example", "http://192.0.2.1:8000"], "plain HTTP"),
        (["http://localhost.example"], "plain HTTP"),
        (["http://127.0.0.1.example"], "plain HTTP"),
        (["https://a.example", "https://A.example.:443/"], "same server"),
        (["https://a.example:8001", "https://a.example:8002/other"], "same server"),
        (["http://localhost:8001", "http://127.0.0.1:8001"], "same server"),
        (["library.example:8000"], "takes an address"),
        (["https://me:secret@a.example"], "takes an address"),
        (["https://a.example", "https://b.example", "https://c.example"], "one address, or two"),
    ],
)
def test_unsafe_addresses_are_refused_before_any_connection(monkeypatch, servers, message):
    tried = []
    mock = httpx.MockTransport(lambda request: tried.append(request) or httpx.Response(404))
    monkeypatch.setattr(_http, "_transport", mock)
    with pytest.raises(HideleafError, match=message):
        hideleaf.pir.get("one", server=servers)
    assert tried == []
    with pytest.raises(HideleafError, match="404"):
        hideleaf.pir.get("one", server="https://a.example")
    assert len(tried) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"status_code": 307, "headers": {"Location": "http://b.example"}}, "status 307"),
        ({"status_code": 200, "content": bytes(100_000)}, "more than was asked"),
        ({"status_code": 200, "content": b"<html>"}, "cut off or altered"),
    ],
)
def test_a_strange_reply_ends_the_matter(monkeypatch, reply, message):
    tried = []
    mock = httpx.MockTransport(lambda request: tried.append(request) or httpx.Response(**reply))
    monkeypatch.setattr(_http, "_transport", mock)
    with pytest.raises(HideleafError, match=message):
        hideleaf.pir.get("one", server="https://a.example")
    assert len(tried) == 1


def test_two_servers_neither_share_a_proxy_nor_go_round_one_unasked(monkeypatch):
    tried, servers = [], ["https://a.example", "https://b.example"]
    mock = httpx.MockTransport(lambda request: tried.append(request) or httpx.Response(404))
    monkeypatch.setattr(_http, "_transport", mock)
    monkeypatch.setenv("https_proxy", "http://proxy.example")
    for direct, message, requests in [("", "proxy", 0), ("a.example", "proxy", 0), ("*", "404", 1)]:
        monkeypatch.setenv("no_proxy", direct)
        with pytest.raises(HideleafError, match=message):
            hideleaf.pir.get("one", server=servers)
        assert len(tried) == requests


def test_an_unusable_proxy_is_named(monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://proxy.example")
    monkeypatch.setenv("no_proxy", "")
    # Making the links opens no connection.
    with (
        pytest.raises(HideleafError, match="proxy settings"),
        _http.links_to(["https://a.example"]),
    ):
        pass


def test_serving_plain_http_to_other_machines_gets_a_warning(
    needs_extra, books, monkeypatch, caplog
):
    monkeypatch.setattr("hideleaf.core.serving.Server", Mock())
    hideleaf.pir.build(books, output="library.pir")
    for host, warned in [("::1", False), ("library.example", True)]:
        hideleaf.pir.serve("library.pir", host=host)
        assert ("plain HTTP" in caplog.text) == warned


def test_one_server_under_two_names_is_recognised(served, books, monkeypatch):
    (real, _), routes = served(books, scheme="xor").urls, []

    def forward(request):
        routes.append(request.url.path)
        return httpx.get(real + request.url.path, trust_env=False)

    monkeypatch.setattr(_http, "_transport", httpx.MockTransport(forward))
    with pytest.raises(HideleafError, match="same server"):
        hideleaf.pir.get("one", server=["https://a.example", "https://b.example"])
    assert routes == ["/v1/pir/manifest"] * 2


def test_a_running_server_follows_an_update(served, books):
    library = served(books)
    first = library.get("one")
    hideleaf.pir.update("library.pir", {"one": b"new"})
    got = library.get("one")
    assert (got.version, got.documents) == (2, {"one": b"new"})
    assert got.download_bytes < first.download_bytes / 10


def test_an_update_during_a_fetch_is_an_error_with_no_retry(served, books, wiretap):
    library = served(books)
    library.get("one")
    wiretap.seen.clear()
    wiretap.before = lambda r: r.method == "POST" and hideleaf.pir.update("library.pir")
    with pytest.raises(MismatchError, match="stale"):
        library.get("one")
    assert [status for _, _, status, _ in wiretap.seen] == [200, 409]


def test_a_damaged_file_is_not_served_until_it_is_back(served, books):
    library, path = served(books), Path("library.pir")
    whole = path.read_bytes()
    for content in (whole[:5000], None):
        path.unlink()
        if content:
            path.write_bytes(content)
        with pytest.raises(HideleafError, match="503"):
            library.get("one")
    path.write_bytes(whole)
    assert library.get("one").found == ["one"]


def test_the_rate_limit_counts_names_whether_or_not_they_exist(served, books, wiretap):
    library = served(books, symmetric=True, serving={"rate_limit": 3})
    library.get(["one", "no such book"])
    wiretap.before = lambda request: request.headers.update({"X-Forwarded-For": "192.0.2.9"})
    with pytest.raises(HideleafError, match=r"rate limit.*try again in \d+ s"):
        library.get(["one", "empty"])
    with pytest.raises(HideleafError, match="fewer at once"):
        library.get(EDGES)
    assert library.get("one").found == ["one"]


def test_https_needs_a_trusted_certificate(served, books, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=library"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate, pem = builder.add_extension(address, False), serialization.Encoding.PEM
    Path("cert.pem").write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    Path("key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    library = served(books, serving={"tls_cert": "cert.pem", "tls_key": "key.pem"})
    with pytest.raises(HideleafError, match="not trusted"):
        library.get("one")
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    assert library.get("one").documents == {"one": b"\0"}
    with pytest.raises(HideleafError, match="PEM pair"):
        hideleaf.pir.serve("library.pir", port=0, tls_cert="key.pem")


def test_a_port_in_use_is_named(served, books):
    port = httpx.URL(served(books).urls[0]).port
    with pytest.raises(HideleafError, match=f"cannot listen on port {port}"):
        hideleaf.pir.serve("library.pir", port=port)
