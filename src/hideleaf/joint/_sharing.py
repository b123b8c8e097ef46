"""MPyC over our own links, so that it never listens, dials or unpickles."""

import asyncio
import importlib.metadata
import os
import sys
from collections.abc import Callable, Coroutine
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from hideleaf.joint._links import PeerLink
from hideleaf.spec.errors import HideleafError

Result = TypeVar("Result")
_FINISHED = b""
MPYC_SERIES = "0.11"
"""`compute` patches these releases. Another could bypass the patch, and leak without an error."""


async def compute(
    links: dict[int, PeerLink], pid: int, program: Callable[[Any], Coroutine[Any, Any, Result]]
) -> Result:
    """Run `program` on MPyC's runtime. Call it only in a process that is there for that."""
    if importlib.metadata.version("mpyc").split(".")[:2] != MPYC_SERIES.split("."):
        raise HideleafError(f'this needs MPyC {MPYC_SERIES}; run pip install "mpyc=={MPYC_SERIES}"')
    os.environ["MPYC_NOPRSS"] = "0"
    # MPyC splits a mask among three terms, which costs two of the 42 bits of security.
    # With --mix32-64bit, arrays travel as plain bytes and not as pickles.
    sys.argv[1:] = ["-M3", f"-I{pid}", "-T1", "-K42", "--mix32-64bit", "--no-log", "--no-uvloop"]
    from mpyc import asyncoro, runtime

    runtime.pickle = None
    mpc, loop = runtime.mpc, asyncio.get_running_loop()

    # MPyC's own zero test, which every comparison uses, opens the unmasked product of two sharing
    # polynomials. A party could factor that and, with its own share, find the tested value. A
    # secure multiplication shares the product afresh before it is opened.
    async def is_zero(secret: Any) -> asyncio.Future:  # type: ignore[type-arg]
        factors = mpc._np_randoms(type(secret).sectype, secret.size).reshape(secret.shape)
        zeros: Any = await mpc.output(secret * factors) == 0
        return zeros  # type: ignore[no-any-return]

    mpc.np_is_zero_public = asyncoro.mpc_coro(is_zero)
    # MPyC only logs a fault in one of its tasks, and would then wait for ever.
    faults: asyncio.Queue[None] = asyncio.Queue()
    loop.set_exception_handler(lambda *_: faults.put_nowait(None))
    mpc.parties[pid].protocol = all_met = loop.create_future()

    async def deliver(other: int, link: PeerLink) -> None:
        exchanger = asyncoro.MessageExchanger(mpc, other if other > pid else None)
        exchanger.connection_made(
            SimpleNamespace(write=link.send, writelines=lambda parts: link.send(b"".join(parts)))
        )
        while (frame := await link.receive()) != _FINISHED:
            exchanger.data_received(frame)

    async def run() -> Result:
        await all_met
        result = await program(mpc)
        await mpc.barrier()
        for link in links.values():
            link.send(_FINISHED)
        return result

    work = asyncio.gather(run(), *(deliver(other, link) for other, link in links.items()))
    racing: list[asyncio.Future[Any]] = [work, asyncio.create_task(faults.get())]
    await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
    return cast(Result, work.result()[0])
