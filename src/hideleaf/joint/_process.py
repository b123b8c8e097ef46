"""Run one party's side of a protocol in a process of its own.

MPyC changes sys.argv, logging and the event loop when it is imported, and a caller may have a loop
running already. The pipes here join only this process to its own child: no pickle meets a network.
"""

import asyncio
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import progress_listener, report_progress

Result = TypeVar("Result")
_CHILD = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from hideleaf.joint._process import serve; serve()"
)


def run_in_child(protocol: Callable[..., Coroutine[Any, Any, Result]], *arguments: Any) -> Result:
    # A library's traceback could quote a value, so the child's standard error is dropped.
    command, pipe = [sys.executable, "-P", "-c", _CHILD], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin and child.stdout
        try:
            with contextlib.suppress(EOFError, BrokenPipeError):
                child.stdin.write(pickle.dumps(sys.path) + pickle.dumps((protocol, arguments)))
                child.stdin.flush()
                while (message := pickle.load(child.stdout))[0] == "progress":
                    report_progress(message[1])
                if message[0] == "error":
                    raise message[1]
                result: Result = message[1]
                return result
        finally:
            child.kill()
    raise HideleafError("this party's process stopped unexpectedly; start all parties again")


def serve() -> None:
    pipe, sys.stdout = sys.stdout.buffer, sys.stderr

    def tell(kind: str, content: Any) -> None:
        pipe.write(pickle.dumps((kind, content)))
        pipe.flush()

    def end_with_the_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    protocol, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    progress_listener.set(lambda status: tell("progress", status))
    try:
        tell("result", asyncio.run(protocol(*arguments)))
    except HideleafError as error:
        tell("error", error)
    except Exception as error:
        tell("error", RuntimeError(f"the protocol failed with {type(error).__name__}"))
