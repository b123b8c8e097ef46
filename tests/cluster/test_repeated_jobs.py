import subprocess
import sys

import pytest

SCRIPT = """
from hideleaf.workers.cluster import workers_of

for _ in range(2):
    with workers_of("local") as workers:
        print(workers.result(workers.submit(abs, -7)))
"""


@pytest.mark.slow
def test_a_program_that_never_imports_dask_can_run_a_second_job():
    pytest.importorskip("distributed")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["7", "7"], done.stderr
