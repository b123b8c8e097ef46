"""Made-up libraries, and servers that lie."""

from pathlib import Path

import numpy as np

from hideleaf.pir._local import LocalLink

FROZEN_2 = Path(__file__).parent / "frozen" / "pir-2"


def shelf(count):
    """Documents of 5 to 60 words, among which w0 is the commonest."""
    generator = np.random.default_rng(0)
    texts = (generator.zipf(1.4, generator.integers(5, 61)) - 1 for _ in range(count))
    return {f"d{k}": " ".join(f"w{n % 999}" for n in text).encode() for k, text in enumerate(texts)}


def links_to(database="library.pir"):
    first = LocalLink(database)
    servers = first.service.database.manifest.make_scheme().servers
    return [first, *(LocalLink(database) for _ in range(servers - 1))]


class Liar(LocalLink):
    def __init__(self, lie):
        super().__init__("library.pir")
        self.lie = lie

    def request(self, route, body, limit):
        earlier = sum(exchange.route == route for exchange in self.traffic)
        return self.lie(route, earlier, super().request(route, body, limit))


def flipped(content, at):
    changed = bytearray(content)
    changed[at] ^= 0x80
    return bytes(changed)
