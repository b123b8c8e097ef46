import socket
from types import SimpleNamespace

import pytest

fastapi = pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from hideleaf.core import serving  # noqa: E402


def sender(host):
    return SimpleNamespace(client=SimpleNamespace(host=host))


def test_an_allowance_is_for_each_subscriber_and_comes_back_with_time():
    clock = SimpleNamespace(now=0)
    limit = serving.RateLimit(10, seconds=100, clock=lambda: clock.now)
    for first, same in [("192.0.2.1", "::ffff:192.0.2.1"), ("2001:db8::1", "2001:db8::2")]:
        limit.spend(sender(first), 9)
        with pytest.raises(fastapi.HTTPException) as refusal:
            limit.spend(sender(same), 3)
        assert (refusal.value.status_code, refusal.value.headers) == (429, {"Retry-After": "20"})
    clock.now = 20
    limit.spend(sender("192.0.2.1"), 3)
    clock.now = 10_000
    limit.spend(sender("192.0.2.1"), 10)
    with pytest.raises(fastapi.HTTPException):
        limit.spend(sender("192.0.2.1"))


def test_a_body_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(serving, "_PATIENCE_SECONDS", 0.1)
    app = serving.bare_app()

    @app.post("/")
    async def count(request: fastapi.Request):
        return len(await serving.read_body(request, 100))

    with serving.Server(app, "127.0.0.1", 0) as server:
        port = int(server.url.rpartition(":")[2])
        for body, status in [(b"12", b"408"), (b"12345", b"200")]:
            with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
                connection.sendall(
                    b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n" + body
                )
                assert connection.recv(12) == b"HTTP/1.1 " + status


@pytest.mark.parametrize(
    ("trusted", "believed"),
    [
        *((name, True) for name in ["localhost", "127.0.0.1", "127.0.0.9/8", "::1, 127.0.0.1"]),
        *[("proxy.test", True), ("*", True), ("192.0.2.1", False), ("127.0.0.1:80", False)],
    ],
)
def test_a_proxy_is_known_by_address_network_or_name(trusted, believed, monkeypatch, caplog):
    def look_up(name, port):
        if name != "proxy.test":
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    app = serving.bare_app()

    @app.get("/")
    async def address(request: fastapi.Request):
        return request.client.host

    with serving.Server(app, "127.0.0.1", 0, trust_proxy=[trusted]) as server:
        assert (b"198.51.100.7" in fetched(server, "X-Forwarded-For: 198.51.100.7")) == believed
    assert ("no address" in caplog.text) == trusted.endswith(":80")


def fetched(server, header="Accept: */*"):
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
        request = f"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{header}\r\n\r\n"
        connection.sendall(request.encode())
        return b"".join(iter(lambda: connection.recv(4096), b""))


@pytest.mark.parametrize(("make", "traced"), [(fastapi.FastAPI, True), (serving.bare_app, False)])
def test_a_configured_tracer_is_told_nothing(make, traced, monkeypatch):
    pytest.importorskip("fastapi.telemetry")
    trace = pytest.importorskip("opentelemetry.trace")
    asked = []

    class Provider(trace.TracerProvider):
        def get_tracer(self, *names, **_):
            asked.append(names)
            return trace.NoOpTracer()

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", Provider())
    with serving.Server(make(), "127.0.0.1", 0) as server:
        assert fetched(server).startswith(b"HTTP/1.1 404")
    assert bool(asked) == traced
