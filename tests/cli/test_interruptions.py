"""A full disk or a signal to stop leaves the earlier output as it was, and nothing else."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

pytest.importorskip("resource")

WITH_LITTLE_ROOM = (
    "import resource; from hideleaf.cli import main;"
    "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); main()"
)


@pytest.fixture
def output(tmp_path):
    (tmp_path / "output").write_text("earlier")
    yield tmp_path / "output"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("command", ["protect", "train", "predict"])
def test_a_full_disk(shop, output, command):
    inputs = {
        "protect": [shop.table, "--plan", shop.plan, "--key", shop.key],
        "train": [shop.release, "--passes", "1"],
        "predict": [shop.model, shop.release],
    }[command]
    ended = subprocess.run(
        [sys.executable, "-c", WITH_LITTLE_ROOM, command, *inputs, "-o", output],
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2
    assert re.search(rf"hideleaf: {output}: file too large\.\n$", ended.stderr)


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, pytest.param(signal.SIGHUP, marks=pytest.mark.slow)]
)
def test_a_signal_to_stop(shop, output, stop):
    header, rows = shop.table.read_bytes().split(b"\n", 1)
    command = "protect", "-", "--plan", shop.plan, "--key", shop.key, "-o", output
    with subprocess.Popen(
        [sys.executable, "-m", "hideleaf", *command],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as process:
        process.stdin.write(header + b"\n")
        while len(list(output.parent.iterdir())) == 1:
            process.stdin.write(rows)
            time.sleep(0.01)
        process.send_signal(stop)
        # Its input stays open, as that of a stalled pipe does.
        process.wait(60)
        _, said = process.communicate()
    assert process.returncode == 130
    assert b"Traceback" not in said


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
@pytest.mark.parametrize("buffering", ["", pytest.param("1", marks=pytest.mark.slow)])
def test_a_full_standard_output(tmp_path, buffering):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ended = subprocess.run(
            [sys.executable, "-m", "hideleaf", "keygen", "-o", tmp_path / "key"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": buffering},
        )
    assert ended.returncode == 2
    assert re.fullmatch("hideleaf: standard output: no space left.*\n", ended.stderr)
