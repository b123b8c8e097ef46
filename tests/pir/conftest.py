import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from browsers import browser, page  # noqa: F401
from pir_samples import links_to

import hideleaf
from hideleaf.pir._get import get_through


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HIDELEAF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def books():
    generator = np.random.default_rng(0)
    edges = {
        "empty": b"",
        "one": b"\0",
        "longest": generator.bytes(3000),
        "Žižek/日本語.txt": b"hi",
    }
    return edges | {f"book-{k}": generator.bytes(generator.integers(900)) for k in range(40)}


@pytest.fixture
def needs_extra():
    for module in ("fastapi", "uvicorn", "httpx", "gmpy2", "voprf"):
        pytest.importorskip(module)


@pytest.fixture
def served(needs_extra):
    """Build `library.pir`, and serve it on loopback as often as its scheme needs."""
    with contextlib.ExitStack() as stack:

        def serve(source, serving=None, **options):
            built = hideleaf.pir.build(source, output="library.pir", **options)
            urls = [
                stack.enter_context(hideleaf.pir.serve(built.output, port=0, **serving or {})).url
                for _ in range(built.servers)
            ]

            def get(ids, **options):
                return hideleaf.pir.get(ids, server=urls, **options)

            return SimpleNamespace(built=built, urls=urls, get=get)

        yield serve


@pytest.fixture
def fetch():
    """Fetch from a database file in this process. `links` can stand in for its servers."""

    def run(ids, database="library.pir", links=None, **options):
        return get_through(links or links_to(database), list(ids), **{"cache": None} | options)

    return run
