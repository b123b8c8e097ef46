import dataclasses
import os
import pickle
import signal
import time

import pytest

import hideleaf
from hideleaf.workers import tasks

pytestmark = pytest.mark.slow


@pytest.fixture
def kill_one_worker(processes, monkeypatch, tmp_path):
    """SIGKILL a worker once it has done a task, and before it can say so."""
    died, done = tmp_path / "died", tmp_path / "done"

    def arrange(is_the_moment):
        def run_and_die(*inputs):
            # The worker runs this, and its own module is not patched.
            outcome = tasks._run(*inputs)
            # Real tasks are slow beside the check for a lost worker.
            time.sleep(0.1 * died.exists())
            with done.open("a") as file:
                file.write(type(outcome.value).__name__ + "\n")
            if not is_the_moment(done.read_text().split()):
                return outcome
            try:
                with died.open("xb") as file:
                    written = tmp_path.glob("release/part-*")
                    pickle.dump({path.name: path.read_bytes() for path in written}, file)
            except FileExistsError:
                return outcome
            if (tmp_path / "release").exists():
                (tmp_path / "release/.left.part").touch()
            return os.kill(os.getpid(), signal.SIGKILL)

        monkeypatch.setattr(tasks, "_run", run_and_die)
        processes.client.wait_for_workers(2, timeout=60)

    yield arrange
    assert died.exists()


@pytest.mark.usefixtures("small_shares")
def test_a_killed_worker_costs_a_round_and_does_not_change_the_model(
    parts, processes, tmp_path, kill_one_worker
):
    asked = {"passes": 6, "bits": 14, "cluster": processes.client}
    hideleaf.train(parts, output=tmp_path / "calm", **asked)
    kill_one_worker(lambda done: done.count("RoundTotals") >= 10 and done[-1] == "Update")
    hideleaf.train(parts, output=tmp_path / "killed", **asked)
    assert (tmp_path / "calm").read_bytes() == (tmp_path / "killed").read_bytes()
    done = (tmp_path / "done").read_text().split()
    # A round of two shares makes three updates. Starting over would make thirty more.
    assert done.count("Update") < 3 * done.count("RoundTotals") + 20


def test_a_retried_file_gets_the_same_reports(files, survey, processes, tmp_path, kill_one_worker):
    kill_one_worker(lambda done: any(tmp_path.glob("release/part-*")))
    release = tmp_path / "release"
    result = hideleaf.protect(files, plan=survey, output=release, cluster=processes.client)
    first_tries = pickle.loads((tmp_path / "died").read_bytes())
    assert first_tries
    assert first_tries == {name: (release / name).read_bytes() for name in first_tries}
    assert len(list(release.iterdir())) == 5
    alone = hideleaf.protect(files, plan=survey, output=tmp_path / "alone")
    assert dataclasses.replace(result, output=alone.output) == alone
    asked = {"column": "monthly_spend", "by": "hometown"}
    spread = hideleaf.reconstruct(release, cluster=processes.client, **asked)
    assert spread == hideleaf.reconstruct(release, **asked)
