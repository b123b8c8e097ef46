"""Two writers at once lose nothing, on each kind of file that is changed in place."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from samples import customers

import hideleaf
from hideleaf import HideleafError
from hideleaf.core.folder_writer import new_folder
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.ledger import open_ledger
from hideleaf.core.model_file import ModelFile
from hideleaf.pir._cache import Cache


@pytest.fixture(params=[3, pytest.param(100, marks=pytest.mark.slow)])
def trials(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield range(request.param)
    assert not list(tmp_path.rglob("*.part"))


def race(job):
    """Run `job("a")` and `job("b")` at once. One that is refused gives None."""
    start = threading.Barrier(2)

    def run(name):
        start.wait()
        with contextlib.suppress(HideleafError):
            return job(name)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, "ab"))


def test_a_library(trials, tmp_path):
    # One writer comes by a link.
    (tmp_path / "b").symlink_to("a")
    for _ in trials:
        hideleaf.pir.build({"first": b"text"}, output="a", scheme="xor", key="key")
        assert all(race(lambda name: hideleaf.pir.update(name, {name: b"more"}, key="key")))
        after = hideleaf.pir.update("a", key="key")
        assert (after.documents, after.version) == (3, 4)


def test_an_index(trials, tmp_path):
    def index(name, output=None):
        document = [{"id": name, "text": "5 kg"}]
        return hideleaf.catalog.index(document, output=output or name, add=not output)

    (tmp_path / "b").symlink_to("a")
    for _ in trials:
        index("first", "a")
        assert sorted(each.documents for each in race(index)) == [2, 3]


def test_a_new_ledger(trials, tmp_path):
    def charge(name):
        with open_ledger(tmp_path / "ledger", {}, {}) as ledger:
            ledger.charge(name, Guarantee("central", 0.5))
            return ledger.spent

    for _ in trials:
        assert sorted(race(charge)) == [Fraction(1, 2), 1]
        (tmp_path / "ledger").unlink()


def test_a_resumed_model(trials, shop):
    def train(source, output, **options):
        return hideleaf.train(source, output=output, passes=1, **options)

    hideleaf.protect(customers(50, seed=3), plan=shop.plan, key=shop.key, output="more")
    train(shop.release, "first", bits=12)
    train("more", "once", resume="first")
    train("more", "twice", resume="once")
    for _ in trials:
        shutil.copy("first", "model")
        assert all(race(lambda _: train("more", "model", resume="model")))
        found, wanted = (ModelFile.read(name).tensors["table"] for name in ("model", "twice"))
        assert (found == wanted).all()


def test_a_readers_pin(trials):
    def trust(name):
        Cache("cache").check_publisher(["server"], name * 64, None)
        return name

    for _ in trials:
        [trusted] = filter(None, race(trust))
        assert trust(trusted)
        shutil.rmtree("cache")


def test_a_new_key(trials, tmp_path):
    for _ in trials:
        assert len([*filter(None, race(lambda _: hideleaf.keygen(output="key")))]) == 1
        (tmp_path / "key").unlink()


def test_a_folder_release(trials, tmp_path):
    def write(name):
        with new_folder("release"):
            return (tmp_path / "release" / name).write_text(name)

    for _ in trials:
        assert len([*filter(None, race(write))]) == len([*(tmp_path / "release").iterdir()]) == 1
        shutil.rmtree("release")


def test_an_outbox_and_a_store(trials, tmp_path, monkeypatch):
    for module in ("fastapi", "uvicorn", "httpx", "sqlalchemy"):
        pytest.importorskip(module)
    monkeypatch.setenv("no_proxy", "*")
    plan = tmp_path / "plan.toml"
    hideleaf.plan([{"x": "yes"}, {"x": "no"}] * 50, epsilon=1, design="split", output=plan)
    with contextlib.closing(hideleaf.serve(plan=plan, store="store", port=0)) as collector:

        def send(name):
            rows = [{"x": "yes"}] * (1 if name == "a" else 2)
            return hideleaf.send(rows, server=collector.url, outbox="outbox")

        for _ in trials:
            assert [(each.rows, each.duplicates) for each in race(send)] == [(1, 0), (2, 0)]
    assert hideleaf.export(store="store", output="release").rows == 3 * len(trials)
