"""Fetch documents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hideleaf.pir._cache import Cache
from hideleaf.pir._client import PirClient
from hideleaf.pir._directory import MAX_NAME_BYTES, id_name, keyword_name
from hideleaf.pir._oprf import MAX_EVALUATIONS
from hideleaf.pir._saving import names_a_folder, save
from hideleaf.pir._session import Session, connected
from hideleaf.pir._wire import ServerLink
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.output import PathName


@dataclass(frozen=True)
class GetResult:
    """The documents that `get` fetched, and the traffic that it took."""

    found: list[str]
    """The ids of the documents."""
    absent: list[str]
    """The ids or keywords asked for that the library lacks."""
    unfetched: int
    """How many more documents the keywords have than `matches` let through."""
    files: dict[str, Path]
    scheme: str
    version: int
    publisher: str
    requests: int
    upload_bytes: int
    download_bytes: int
    documents: dict[str, bytes] = field(repr=False)


def get(
    ids: Sequence[str] | str,
    *,
    server: Sequence[str] | str,
    publisher: str | None = None,
    output: PathName | None = None,
    keyword: bool = False,
    matches: int = 1,
    hide_length: bool = False,
    cache: PathName | None = None,
) -> GetResult:
    """Fetch documents without the server learning which, or whether they exist.

    An absent id is listed in the result. An answer that fails its check raises `MismatchError`.

    Args:
        ids: The documents' ids, exactly as published.
        server: The library's URL, or both URLs of a two-server library.
        publisher: The fingerprint that must have signed. By default the first seen at this address.
        output: A file to write the document to or, for several documents, a folder.
        keyword: Take `ids` as keywords.
        matches: How many documents to fetch for each keyword. It always costs that many fetches.
        hide_length: In a library with size classes, pay for the longest document, so that the
            server does not see the class.
        cache: The folder for pinned publishers, indexes and hints. By default $HIDELEAF_CACHE, or
            else `hideleaf` in the user's cache folder.

    Example:
        >>> import hideleaf
        >>> publisher = hideleaf.pir.build("books", output="books.pir").publisher
        >>> with hideleaf.pir.serve("books.pir", port=0) as server:
        ...     hideleaf.pir.get("emma.txt", server=server.url, publisher=publisher).documents
        {'emma.txt': b'Emma Woodhouse'}
    """
    with connected(server) as links:
        return get_through(
            links,
            [ids] if isinstance(ids, str) else list(ids),
            publisher=publisher,
            output=output,
            keyword=keyword,
            matches=matches,
            hide_length=hide_length,
            cache=cache,
        )


def get_through(
    links: Sequence[ServerLink],
    asked: Sequence[str],
    *,
    cache: PathName | None,
    publisher: str | None = None,
    output: PathName | None = None,
    keyword: bool = False,
    matches: int = 1,
    hide_length: bool = False,
) -> GetResult:
    names = _names(asked, keyword, matches)
    folder = output is not None and names_a_folder(output, len(names))
    session = Session(links, publisher, Cache(cache))
    fetched = PirClient(session, hide_length).fetch(names)
    best = list(zip(asked, fetched[::matches], strict=True))
    if not keyword and any(found and found.id != name for name, found in best):
        raise MismatchError("the publisher's directory leads to another document than was asked")
    documents = {found.id: found.content for found in fetched if found}
    typed = () if keyword else asked
    return GetResult(
        found=list(documents),
        absent=[name for name, found in best if not found],
        unfetched=sum(max(found.matches - matches, 0) for _, found in best if found),
        files={} if output is None else save(documents, output, folder, typed),
        documents=documents,
        **session.summary(),
    )


def _names(asked: Sequence[str], keyword: bool, matches: int) -> list[bytes]:
    if matches < 1 or (matches > 1 and not keyword):
        raise HideleafError("`matches=` must be 1 or more, and above 1 needs `keyword=True`")
    if not 1 <= len(asked) * matches <= MAX_EVALUATIONS:
        raise HideleafError(f"ask for 1 to {MAX_EVALUATIONS:,} documents at a time")
    if not all(isinstance(name, str) for name in asked):
        raise HideleafError("ids and keywords are text; write a number as '42'")
    spelled = map(fold, asked) if keyword else asked
    if any(len(name.encode(errors="surrogatepass")) > MAX_NAME_BYTES for name in spelled):
        raise HideleafError(f"an id or keyword is over the limit of {MAX_NAME_BYTES:,} bytes")
    if keyword:
        return [keyword_name(word, rank) for word in asked for rank in range(matches)]
    return [id_name(name) for name in asked]
