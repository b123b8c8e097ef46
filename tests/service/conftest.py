import contextlib
import os
import secrets
import time
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
import pytest
from browsers import browser, page  # noqa: F401
from collector_samples import SURVEY, bearer, require

import hideleaf
from hideleaf.core import periods


@pytest.fixture(autouse=True)
def no_token_in_the_environment(monkeypatch):
    monkeypatch.delenv("HIDELEAF_TOKEN", raising=False)


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    """Where a new store may be made: a folder, or an empty database."""
    if request.param == "sqlite":
        yield tmp_path / "store"
        return
    server = require(os.environ.get("HIDELEAF_TEST_POSTGRESQL"), "PostgreSQL")
    name = f"test_{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server.rpartition('/')[0]}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Running:
    """A collector, and a client of it that has no token."""

    def __init__(self, served):
        self.served, self.url = served, served.url
        self.http = httpx.Client(base_url=f"{served.url}/v1", trust_env=False, verify=False)
        self.analyst, self.sender = bearer(served.analyst_token), bearer(served.sender_token)

    def figures(self):
        """Return the dashboard's figures, once they have caught up."""
        while (figures := self.http.get("dashboard", headers=self.analyst).json())["updating"]:
            time.sleep(0.05)
        return figures

    def close(self):
        self.http.close()
        self.served.close()


@pytest.fixture
def start(tmp_path):
    """Start a collector on loopback. The plan is a path or a TOML text."""
    with contextlib.ExitStack() as stack:

        def start(plan=SURVEY, store=tmp_path / "store", port=0, **options):
            if isinstance(plan, str):
                (tmp_path / "served.toml").write_text(plan, "utf-8")
                plan = tmp_path / "served.toml"
            served = hideleaf.serve(plan=plan, store=store, port=port, **options)
            return stack.enter_context(contextlib.closing(Running(served)))

        yield start


@pytest.fixture
def in_turn(start, tmp_path):
    """Serve one plan after another at the same address, each in a new store unless one is named."""
    started = []

    def in_turn(plan, store=None):
        port = int(started[-1].url.rpartition(":")[2]) if started else 0
        if started:
            started[-1].close()
        started.append(start(plan, tmp_path / (store or f"store{len(started)}"), port))
        return started[-1]

    return in_turn


class Clock:
    now = datetime(2026, 12, 23, 12, tzinfo=UTC)

    def pass_days(self, days):
        self.now += timedelta(days)


@pytest.fixture
def clock(monkeypatch):
    """The time for collectors and senders. It starts in 2026-W52, and that year has 53 weeks."""
    clock = Clock()
    monkeypatch.setattr(periods, "now", lambda: clock.now)
    return clock


@pytest.fixture(scope="session")
def public_plan(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("public") / "public.json"
    hideleaf.plan(shop.plan, public=True, key=shop.key, output=path)
    return path
