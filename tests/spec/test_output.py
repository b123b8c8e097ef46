"""Outputs and their temporary files: permissions, locks, kills, and whose name an error has."""

import contextlib
import errno
import os
import stat
import subprocess
import sys
import tempfile
import threading

import pytest

from hideleaf import HideleafError
from hideleaf.spec import temporary
from hideleaf.spec.output import check_output, replacing, write_secret
from hideleaf.spec.temporary import locked, scratch_file, scratch_folder

fcntl = pytest.importorskip("fcntl")
resource = pytest.importorskip("resource")

HALF_WAY = """
import sys
from hideleaf.spec.output import replacing
from hideleaf.spec.temporary import scratch_folder
with replacing(sys.argv[1]) as file, scratch_folder() as folder:
    file.write_text("clear rows"), (folder / "release").write_text("rows")
    print(flush=True), sys.stdin.read()
"""
COUNTING = """
import pathlib, sys
from hideleaf.spec.output import replacing
path = pathlib.Path(sys.argv[1])
print(flush=True), sys.stdin.read()
for _ in range(100):
    with replacing(path) as file:
        file.write_text(str(int(path.read_text()) + 1))
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def write(name, text="new", **options):
    with replacing(name, **options) as file:
        file.write_text(text)


def mode(name):
    return stat.S_IMODE(os.lstat(name).st_mode)


def names():
    return sorted(entry.name for entry in os.scandir())


def started(script):
    process = subprocess.Popen(
        [sys.executable, "-c", script, "out"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdout.readline()
    return process


@pytest.mark.parametrize("old", [0o600, 0o640, 0o444, 0o666])
def test_a_replaced_file_keeps_its_mode_and_gets_a_new_time(old, tmp_path):
    write("out")
    (tmp_path / "out").chmod(old)
    os.utime("out", (0, 0))
    write("out")
    assert mode("out") == old
    assert (tmp_path / "out").stat().st_mtime > 0
    write("out", private=True)
    assert mode("out") == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_replaced_file_keeps_its_owner_and_group():
    write("out")
    os.chown("out", 1234, 5678)
    write("out")
    assert (os.lstat("out").st_uid, os.lstat("out").st_gid) == (1234, 5678)


@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002])
def test_a_new_file_follows_the_umask_and_is_private_until_then(umask):
    before = os.umask(umask)
    try:
        with replacing("out"), scratch_folder():
            assert {mode(name) for name in names()} == {0o600, 0o700}
    finally:
        os.umask(before)
    assert (names(), mode("out")) == (["out"], 0o666 & ~umask)


@pytest.mark.parametrize("next_output", ["out", "other"])
def test_the_next_writer_removes_what_a_kill_left_and_nothing_of_a_living_job(next_output):
    with started(HALF_WAY) as process:
        working = names()
        write("other")
        assert names() == [*working, "other"]
        process.kill()
    write(next_output)
    assert names() == sorted({"other", next_output})


def test_another_machines_temporary_file_is_left_for_a_writer_of_the_same_output(monkeypatch):
    with started(HALF_WAY) as process:
        process.kill()
    left = names()
    monkeypatch.setattr(temporary.platform, "node", lambda: "another machine")
    write("other")
    assert names() == [*left, "other"]
    write("out")
    assert len(names()) == len(left)


def test_processes_take_turns(tmp_path):
    write("out", "0")
    with contextlib.ExitStack() as stack:
        for process in [stack.enter_context(started(COUNTING)) for _ in range(3)]:
            process.stdin.close()
    assert (names(), (tmp_path / "out").read_text()) == (["out"], "300")


def test_a_writer_says_that_it_waits(monkeypatch, tmp_path, caplog):
    waiting = threading.Event()
    monkeypatch.setattr(temporary, "_TRIES_BEFORE_A_NOTICE", 1)
    monkeypatch.setattr(temporary.time, "sleep", lambda _: waiting.set())
    with locked("out"):
        (second := threading.Thread(target=write, args=("out", "second"))).start()
        assert waiting.wait(30)
        write("out", "first")
    second.join()
    assert (tmp_path / "out").read_text() == "second"
    assert caplog.messages == ["waiting for another job that is writing out"]


def test_a_disk_without_locks_is_written_with_a_notice(monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "")

    monkeypatch.setattr(fcntl, "flock", refuse)
    write("out")
    assert names() == ["out"]
    assert "has no locks" in caplog.text


def test_a_full_disk_is_named_by_the_users_path(tmp_path):
    def spill():
        with replacing("out"), scratch_file() as file:
            file.write(bytes(1 << 20))

    def spill_by_name():
        with scratch_folder() as folder:
            write(folder / "release", "x" * 100)

    jobs = [lambda: write("out", "x" * 100), lambda: write_secret("key", bytes(100))]
    named, before = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, before[1]))
    try:
        for job in [*jobs, spill, spill_by_name]:
            with pytest.raises(OSError, match="too large") as raised:
                job()
            named.append(raised.value.filename)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert named[:2] == ["out", "key"]
    assert all(name.startswith(f"{tmp_path} ") and "TMPDIR" in name for name in named[2:])
    assert names() == []


def test_a_read_only_folder_is_refused_before_any_work(tmp_path):
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        with pytest.raises(HideleafError, match="the folder for out is read-only"):
            check_output("out")
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o700)
