import contextlib
import logging
import socket
from types import SimpleNamespace

import pytest
from samples import customers, write_csv

import hideleaf

RANDOMIZED = """format = 1
[columns.hometown]
method = "randomize"
values = ["Zürich", "São Paulo", "Kraków"]
epsilon = 1.0
[columns.monthly_spend]
method = "randomize"
range = [0, 1000]
epsilon = 1.0
"""


@contextlib.contextmanager
def local_cluster(**settings):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            protocol="tcp://",
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **settings,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield SimpleNamespace(address=cluster.scheduler_address, client=client)


@pytest.fixture(scope="session")
def scheduler():
    """A real scheduler and three workers that talk over loopback, all within this process."""
    with local_cluster(n_workers=3, processes=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def processes():
    """Two workers that can be killed."""
    # Imported within `config.set`, it would lose all its settings at the end of that.
    pytest.importorskip("distributed")
    # On a busy machine, Dask would give up on a killed worker before it is back.
    patience = {"distributed.deploy.lost-worker-timeout": "600s"}
    with pytest.importorskip("dask").config.set(patience), local_cluster(n_workers=2) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def parts(shop, files, scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    hideleaf.protect(files, plan=shop.plan, key=shop.key, output=folder, cluster=scheduler.address)
    return folder


@pytest.fixture
def small_shares(monkeypatch):
    """Make a few thousand rows count as too many to hold, and enough to cut."""
    for module in ("_spans", "_input", "_delimited"):
        monkeypatch.setattr(f"hideleaf.core.tables.{module}.HEAD_BYTES", 4096)
    monkeypatch.setattr("hideleaf.core.release.GROUP_ROWS", 500)
    monkeypatch.setattr("hideleaf.workers.shares.MIN_SHARE_BYTES", 10_000)
    for name in ("SHUFFLE_FEATURES", "ORDERED_TUNING_FEATURES"):
        monkeypatch.setattr(f"hideleaf.analyst.learning.training.{name}", 20_000)


@pytest.fixture
def survey(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(RANDOMIZED, encoding="utf-8")
    return plan


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The rows of `shop.table` in four files, and one file with only a header."""
    folder, rows = tmp_path_factory.mktemp("files"), customers(4000, seed=1)
    for number in range(4):
        write_csv(folder / f"{number}.csv", rows[1000 * number : 1000 * (number + 1)])
    (folder / "2b.csv").write_text(",".join(rows[0]) + "\n")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture(scope="session")
def bucket():
    """A bucket on a local S3 server. The variables keep the client from looking anywhere else."""
    server = pytest.importorskip("moto.server")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    variables = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    running = server.ThreadedMotoServer("127.0.0.1", port, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        running.start()
        import boto3

        s3 = boto3.client("s3")
        s3.create_bucket(Bucket="shop")
        yield SimpleNamespace(s3=s3)
        running.stop()
