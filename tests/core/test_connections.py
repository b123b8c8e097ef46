"""Clients that stall are hung up on, and cannot keep others from being answered."""

import contextlib
import json
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

import hideleaf

fastapi = pytest.importorskip("fastapi")
resource = pytest.importorskip("resource")
pytest.importorskip("uvicorn")

from hideleaf.core import connections, serving  # noqa: E402

STALLS = {
    "silent": b"",
    "in the headers": b"GET / HTTP/1.1\r\nHost: x\r\nX-Slow: ",
    "in the body": b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n12",
    "in a body that nobody reads": b"GET / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n12",
    "in a second request": b"GET / HTTP/1.1\r\nHost: x\r\n\r\nGET / HT",
}
WITH_FEW_FILES = (
    "import resource, sys; from hideleaf.cli import main; files = int(sys.argv.pop(1));"
    "resource.setrlimit(resource.RLIMIT_NOFILE, (files, files)); main()"
)


def connect(url, sent=b""):
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=15)
    connection.sendall(sent)
    return connection


def status_of(url, path="/"):
    with connect(url, f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n".encode()) as connection:
        return int(connection.recv(12)[-3:])


def read_to_the_end(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        return sum(map(len, iter(lambda: connection.recv(1 << 20), b"")))


@pytest.fixture
def app():
    app = serving.bare_app()

    @app.get("/")
    def wait(seconds: float = 0):
        time.sleep(seconds)

    @app.post("/")
    async def count(request: fastapi.Request):
        return len(await serving.read_body(request, 100))

    @app.get("/large")
    async def large():
        return fastapi.Response(bytes(32 << 20))

    return app


def test_a_stall_at_any_stage_is_hung_up_on_but_slow_work_is_not(app, monkeypatch, caplog):
    monkeypatch.setattr(connections, "STALLED_SECONDS", 0.5)
    monkeypatch.setattr(connections, "SLOWEST_BYTES_A_SECOND", 1 << 30)
    with serving.Server(app, "127.0.0.1", 0) as server:
        stalled = [connect(server.url, sent) for sent in STALLS.values()]
        not_reading = connect(server.url, b"GET /large HTTP/1.1\r\nHost: x\r\n\r\n")
        assert status_of(server.url, "/?seconds=1.5") == 200
        for connection in [*stalled, not_reading]:
            assert (read_to_the_end(connection) or 0) < 32 << 20
    assert not caplog.text


def test_a_slow_reader_has_time_in_step_with_the_answer(app, monkeypatch):
    monkeypatch.setattr(connections, "STALLED_SECONDS", 0.5)
    with serving.Server(app, "127.0.0.1", 0) as server:
        slow = connect(server.url, b"GET /large HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        assert status_of(server.url, "/?seconds=1") == 200
        assert read_to_the_end(slow) > 32 << 20


@pytest.mark.parametrize("tls", [False, True])
def test_stalled_connections_give_way_when_the_server_is_full(app, monkeypatch, tmp_path, tls):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    monkeypatch.setattr(connections, "_GRACE_SECONDS", 0.2)
    # A party's key file is a PEM key with its certificate.
    pem = hideleaf.joint.keygen(output=tmp_path / "a.key").output if tls else None
    httpx = pytest.importorskip("httpx")
    with serving.Server(app, "127.0.0.1", 0, tls_cert=pem) as server, contextlib.ExitStack() as all:
        for sent in [b"", b"\x16\x03"] * 10 if tls else [*STALLS.values()] * 4:
            all.enter_context(connect(server.url, sent))
        assert httpx.get(server.url, verify=False, trust_env=False, timeout=15).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("files", [1024, 4096])
@pytest.mark.parametrize("server", ["collector", "library"])
def test_each_server_answers_beside_2000_silent_sockets(server, files, tmp_path):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= before[1] < 4096:
        pytest.skip("needs a limit of 4,096 open files")
    if server == "library":
        from hideleaf.pir._wire import MANIFEST as path

        hideleaf.pir.build({"a": b"text"}, output=tmp_path / "a.pir", scheme="xor")
        command = ["pir", "serve", tmp_path / "a.pir"]
    else:
        pytest.importorskip("sqlalchemy")
        from collector_samples import SURVEY

        command = ["serve", "--plan", SURVEY, "--store", tmp_path / "store"]
        path = "/v1/health"
    command = [sys.executable, "-c", WITH_FEW_FILES, str(files), *command, "--port", "0", "--json"]
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, before[1]))
        log = stack.enter_context((tmp_path / "log").open("wb"))
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log))
        stack.callback(process.terminate)
        url = json.loads(process.stdout.readline())["url"]
        for _ in range(2000):
            stack.enter_context(connect(url))
        assert [status_of(url, path) for _ in range(20)] == [200] * 20
    assert (process.returncode, (tmp_path / "log").read_text()) == (0, "")
