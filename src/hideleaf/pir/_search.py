"""Search a library: WORD_BLOCKS blocks of postings, a fixed pause, and then k blocks of titles."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from hideleaf.pir._cache import Cache
from hideleaf.pir._directory import read_record
from hideleaf.pir._postings import WORD_BLOCKS, SearchIndex, records_in, title_key, word_key
from hideleaf.pir._ranking import TopDocuments, plan, rank
from hideleaf.pir._session import BlockReader, Session, connected
from hideleaf.pir._wire import SEARCH, ServerLink
from hideleaf.pir._words import words_of
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_whole
from hideleaf.spec.output import PathName

MAX_HITS, MAX_QUERY_CHARACTERS = 100, 1000


@dataclass(frozen=True)
class SearchHit:
    """A document that `get` can fetch by its id, with its BM25 score."""

    id: str
    title: str
    score: float


@dataclass(frozen=True)
class SearchResult:
    """The hits that `search` found, best first, and the traffic that it took."""

    hits: list[SearchHit]
    unmatched: list[str]
    """The words that no document has."""
    ignored: list[str]
    """The words past the limit of 24."""
    exact: bool
    """False if the words are so common that only their best documents were scored."""
    scheme: str
    version: int
    publisher: str
    requests: int
    upload_bytes: int
    download_bytes: int


def search(
    query: str,
    *,
    server: Sequence[str] | str,
    publisher: str | None = None,
    k: int = 10,
    cache: PathName | None = None,
) -> SearchResult:
    """Rank a library's documents by BM25, without the server learning the words or the hits.

    The library must have been built with `search=True`. An answer that fails its check raises
    `MismatchError`.

    Args:
        query: Words. A hit need not have them all. Letter case and accents do not matter.
        server: The library's URL, or both URLs of a two-server library.
        publisher: The fingerprint that must have signed. By default the first seen at this address.
        k: The most hits to return. The server sees this number.
        cache: The folder for pinned publishers, indexes and hints, as in `get`.

    Example:
        >>> import hideleaf
        >>> signer = hideleaf.pir.build("books", output="books.pir", search=True).publisher
        >>> with hideleaf.pir.serve("books.pir", port=0) as server:
        ...     result = hideleaf.pir.search("miss woodhouse", server=server.url, publisher=signer)
        >>> [(hit.id, hit.title) for hit in result.hits], result.unmatched
        ([('emma.txt', 'Emma Woodhouse')], ['miss'])
    """
    with connected(server) as links:
        return search_through(links, query, publisher=publisher, k=k, cache=cache)


def search_through(
    links: Sequence[ServerLink],
    query: str,
    *,
    cache: PathName | None,
    publisher: str | None = None,
    k: int = 10,
) -> SearchResult:
    require_whole("k", k, range(1, MAX_HITS + 1))
    if not isinstance(query, str) or len(query) > MAX_QUERY_CHARACTERS:
        raise HideleafError(f"a query is text of {MAX_QUERY_CHARACTERS:,} characters at most")
    # This takes a time that follows the query, so it comes before the first request.
    words = list(dict.fromkeys(words_of(query)))
    keys = {word: word_key(word) for word in words[:WORD_BLOCKS]}
    session = Session(links, publisher, Cache(cache))
    if not (shelf := session.manifest.search_manifest):
        raise HideleafError(
            "this library cannot be searched; its publisher must build it with `search=True`"
        )
    index, hint = session.index_and_hint(SearchIndex.read, search=True)
    reader = BlockReader(session, shelf, SEARCH, index.digests, hint)
    pause = pause_seconds(shelf.block_bytes, len(index.lengths))

    wanted, numbers = zip(*plan(index, list(dict.fromkeys(keys.values()))), strict=True)
    blocks = list(reader.blocks(numbers))
    started, ranking = time.monotonic(), TopDocuments([], set(), False)
    with session.noting_faults():
        ranking = rank(index, wanted, blocks, int(k))
    titled = [index.blocks_of(title_key(number))[0] for number, _ in ranking.best]
    # Ranking takes longer for common words, and the server sees when the next request comes.
    spent = time.monotonic() - started
    time.sleep(pause * (1 + math.floor(spent / pause)) - spent)
    blocks = list(reader.blocks(titled + [0] * (int(k) - len(titled))))
    session.close()

    hits = []
    with session.noting_faults():
        for (number, score), block in zip(ranking.best, blocks, strict=False):
            name, title = read_record(dict(records_in(block))[title_key(number)])
            hits.append(SearchHit(name, title.decode(), score))
    session.raise_faults()
    return SearchResult(
        hits=hits,
        unmatched=[word for word, key in keys.items() if key not in ranking.matched],
        ignored=words[WORD_BLOCKS:],
        exact=ranking.exact,
        **session.summary(),
    )


def pause_seconds(block_bytes: int, documents: int) -> float:
    """Many times what ranking can take, and a function of public sizes alone."""
    return 0.05 + (WORD_BLOCKS * block_bytes + documents / 4) / 1e6
