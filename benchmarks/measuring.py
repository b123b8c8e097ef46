"""Run a whole process and report its time and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

# The PyPI package has no executable of its own: this runs its native driver on the arguments.
VW_DRIVER = (
    "import sys, json, vowpalwabbit;"
    "vw = vowpalwabbit.Workspace(arg_list=sys.argv[1:]);"
    "print(json.dumps({'log_loss': vw.get_sum_loss() / vw.get_weighted_examples()}));"
    "vw.finish()"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    result: dict[str, Any]
    cpu_seconds: float


def run(*command: object, **environment: str) -> Run:
    """Run a command that prints one JSON object. Call it from a process that is still small:
    Linux starts a child's peak memory at its parent's."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | environment,
        )
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, json.loads(output), cpu_seconds)


def hideleaf(*arguments: object, **environment: str) -> Run:
    return run(sys.executable, "-m", "hideleaf", *arguments, "--json", **environment)


def vowpal_wabbit(*arguments: object) -> Run:
    return run(
        sys.executable, "-c", VW_DRIVER, "--quiet", "--loss_function", "logistic", *arguments
    )
