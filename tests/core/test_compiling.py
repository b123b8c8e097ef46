"""Kernels in fresh processes: their cache, their bounds, and other processors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LOOPS = """
import sys
import numpy as np
from hideleaf.core.kernels import bare_kernel, kernel, load_word

STEP = 1

@bare_kernel
def word(data, at) -> int:
    return np.int64(load_word(data, at)) + STEP

@kernel
def ones(count):
    return np.ones(count)

print(word(np.zeros(9, np.uint8), int(sys.argv[1])), "numba" in sys.modules)
if sys.argv[2:]:
    print(ones(2).sum())
"""


def run(script, *arguments, **environment):
    command = [sys.executable, script, *map(str, arguments)]
    settings = os.environ | {"NUMBA_CACHE_DIR": "", **environment}
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    return done.stdout.split() or done.stderr


@pytest.fixture
def script(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    return tmp_path / "loops.py"


@pytest.mark.slow
def test_kernels_run_where_no_cache_can_be_written(script):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    (blocked := script.with_name("__pycache__")).touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run(script, 0, "both", **nowhere) == ["1", "True", "2.0"]


@pytest.mark.slow
def test_cached_code_needs_no_numba_unless_it_is_stale_damaged_or_open_to_others(script):
    assert run(script, 1) == ["1", "True"]
    assert run(script, 1) == ["1", "False"]
    (cached,) = script.parent.glob("__pycache__/*.kernel")
    cached.write_bytes(cached.read_bytes()[:-1])
    assert run(script, 1) == ["1", "True"]
    cached.chmod(0o666)
    assert run(script, 1) == ["1", "True"]
    assert cached.stat().st_mode & 0o777 == 0o644
    script.write_text(LOOPS.replace("STEP = 1", "STEP = 2"))
    assert run(script, 1) == ["2", "True"]
    assert "IndexError" in run(script, 2, NUMBA_BOUNDSCHECK="1")


@pytest.mark.slow
def test_the_fast_paths_agree_within_bounds_on_a_plain_processor():
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic", "FUZZED_FILES": "200"}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("fast")]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert not done.returncode, done.stdout


@pytest.mark.slow
def test_a_first_job_says_that_it_compiles_and_none_does_after_precompile(tmp_path):
    def notices(*arguments):
        command = [sys.executable, "-m", "hideleaf", *arguments]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, env=settings, cwd=tmp_path, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stderr

    for name, rows in (("small.csv", 500), ("large.csv", 400_000)):
        lines = (f"{n % 3 > 0},{n % 977},c{n * 7 % 1013},{n % 89 / 8}\n" for n in range(rows))
        (tmp_path / name).write_text("y,count,code,price\n" + "".join(lines))
    notices("keygen", "-o", "key")
    train = "--label", "y", "--key", "key", "-o", "model"
    assert "compiling for this processor" in notices("train", "small.csv", *train)
    notices("precompile")
    for table in ("small.csv", "large.csv"):
        assert "compiling" not in notices("train", table, *train)
        assert "compiling" not in notices("evaluate", "model", table, "--key", "key")
