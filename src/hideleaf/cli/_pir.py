"""`hideleaf pir`: build, update, serve, search, get and page."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, fail, listed, printable, show
from hideleaf.cli._options import Json, Output, argument, option, reads_tables, switch
from hideleaf.pir._sizes import in_units

app = typer.Typer(
    name="pir", help="Search and fetch without the library learning what.", no_args_is_help=True
)

ABSENT = 1
_PAIRED = " and asks for the other server, which must name this one in --allow-origin."
_PAGE_ADVICE = {"lwe": "", "xor": _PAIRED, "dpf": _PAIRED}


_SOURCE_HELP = "A folder of files, or a table with a document in each row; `-` is standard input."
_SAVE_HELP = "A file, or a folder for several documents; `-` is standard output."
Database = Annotated[str, argument("DB", "A file that `pir build` wrote.")]
PublisherKey = Annotated[
    str | None,
    option("FILE", "The publisher's key; by default $HIDELEAF_KEY_FILE, or else DB.key.", "--key"),
]
IdColumn = Annotated[str, option("COLUMN", "The column of ids.", "--id")]
TextColumn = Annotated[str, option("COLUMN", "The column of documents.", "--text")]
Keywords = Annotated[
    list[str] | None,
    option("COLUMN", "A column of keywords, with `;` between them. Repeatable.", "--keywords"),
]
TitleColumn = Annotated[
    str | None,
    option("COLUMN", "The titles of hits; by default `title`, or else the first line.", "--title"),
]
Servers = Annotated[
    list[str], option("URL", "The library; twice for a two-server scheme.", "--server")
]
Publisher = Annotated[
    str | None,
    option("FINGERPRINT", "Who must have signed; by default the first seen.", "--publisher"),
]
CacheFolder = Annotated[
    str | None, option("DIR", "For hints and pins; by default ~/.cache/hideleaf.", "--cache")
]
Hidden = Annotated[bool, switch("--hidden", "Include files whose names begin with a dot.")]
ValidDays = Annotated[
    int | None, option("N", "Readers refuse each version after so many days.", "--valid-days")
]


@app.command()
@reads_tables
def build(
    source: Annotated[str, argument("SOURCE", _SOURCE_HELP)],
    output: Output,
    scheme: Annotated[
        str, option("NAME", "lwe; xor or dpf (two servers); qr or phi (slow).")
    ] = "lwe",
    symmetric: Annotated[
        bool, switch("--symmetric", "Let readers learn only what they ask for.")
    ] = False,
    search: Annotated[bool, switch("--search", "Let readers search the words privately.")] = False,
    size_classes: Annotated[
        bool, switch("--size-classes", "Make usual documents cheap; a long one's class then shows.")
    ] = False,
    key: PublisherKey = None,
    id: IdColumn = "id",
    text: TextColumn = "text",
    keywords: Keywords = None,
    title: TitleColumn = None,
    hidden: Hidden = False,
    layout: Annotated[
        str, option("square|basic", "`basic` gives each document a block of its own.")
    ] = "square",
    block_bytes: Annotated[
        int | None, option("N", "A block's length; by default the cheapest.")
    ] = None,
    valid_days: ValidDays = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Turn a folder or a table into a signed database. The key is made if it does not exist.

    Example: `hideleaf pir build books/ -o books.pir`
    """
    result = call(hideleaf.pir.build, locals())
    show(result, as_json, _describe_database(result))


def _describe_database(result: "hideleaf.pir.BuildResult") -> Iterator[str]:
    size, once = result.blocks * result.block_bytes, result.hint_bytes + result.index_bytes
    yield (
        f"Wrote {result.documents:,} document(s) to {result.output}: {in_units(size)}, "
        f"scheme {result.scheme}."
    )
    yield f"A reader downloads {in_units(once)} once. Each fetch then {_traffic(result)}."
    if long := result.size_classes[1:]:
        yield "A long document costs more, and the server sees which of these classes it is in:"
        yield from (f"  {each.documents:,} document(s): {_traffic(each)}" for each in long)
    if cost := result.search:
        yield (
            f"To search, a reader downloads {in_units(cost.hint_bytes + cost.index_bytes)} once. "
            f"Each search then {_traffic(cost)}."
        )
    if result.symmetric:
        yield f"{result.output} holds the secret that opens every document: keep it on servers."
    elif max(once + result.download_bytes, cost.hint_bytes if cost else 0) > size:
        yield "That is more than the whole library, which would be as private to download."
    if result.servers == 2:
        yield "Copy the file to two servers. They learn nothing only if they do not share queries."
    if result.new_key:
        yield f"Made the key {result.key}. Keep it secret and back it up: updates need it."
    yield f"Publisher fingerprint: {result.publisher}"


def _traffic(cost: Any) -> str:
    return f"sends {in_units(cost.upload_bytes)} and receives {in_units(cost.download_bytes)}"


@app.command()
@reads_tables
def update(
    database: Database,
    source: Annotated[str | None, argument("[SOURCE]", _SOURCE_HELP)] = None,
    remove: Annotated[list[str] | None, option("ID", "A document to remove. Repeatable.")] = None,
    prune: Annotated[bool, switch("--prune", "Remove every document that SOURCE lacks.")] = False,
    key: PublisherKey = None,
    id: IdColumn = "id",
    text: TextColumn = "text",
    keywords: Keywords = None,
    title: TitleColumn = None,
    hidden: Hidden = False,
    valid_days: ValidDays = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Add, replace or remove documents, and patch the hint.

    Example: `hideleaf pir update books.pir new_books/`
    """
    result = call(hideleaf.pir.update, locals())
    lines = [
        f"{result.output} is now version {result.version}, with {result.documents:,} document(s): "
        f"{result.added:,} added, {result.replaced:,} replaced, {result.removed:,} removed."
    ]
    if result.patch_bytes:
        lines.append(f"Readers patch their hint with {in_units(result.patch_bytes)}.")
    show(result, as_json, lines)


@app.command()
def serve(
    database: Database,
    host: Annotated[str, option("ADDRESS", "Where to listen.")] = "127.0.0.1",
    port: Annotated[int, option("N", "The port; 0 takes a free one.")] = 8000,
    rate_limit: Annotated[
        int, option("N", "Look-ups an hour (not requests a minute) for each address, if symmetric.")
    ] = 600,
    tls_cert: Annotated[
        str | None, option("FILE", "A PEM certificate chain, to serve HTTPS.")
    ] = None,
    tls_key: Annotated[str | None, option("FILE", "Its private key.")] = None,
    trust_proxy: Annotated[
        list[str] | None, option("ADDRESS", "A proxy whose X-Forwarded-For is believed.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, option("SITE", "Another site whose reader's page may ask. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve a database and its reader's page until Ctrl-C. Updates need no restart.

    Example: `hideleaf pir serve books.pir --port 8000`
    """
    result = call(hideleaf.pir.serve, locals())
    lines = [
        f"Serving {database} (scheme {result.scheme}, version {result.version}) at {result.url}",
        f"Publisher fingerprint: {result.publisher}",
    ]
    if result.scheme in _PAGE_ADVICE and not result.symmetric:
        lines.append(f"A reader's page is at {result.url}/{_PAGE_ADVICE[result.scheme]}")
    show(result, as_json, lines)
    sys.stdout.flush()
    result.wait()


@app.command()
def page(
    server: Servers,
    publisher: Annotated[str, option("FINGERPRINT", "Who must have signed.")],
    output: Annotated[str, option("DIR", "The folder to write.", "--output", "-o")],
    as_json: Json = False,
) -> None:
    """Write the reader's page as static files, for a site that the library does not control.

    Example: `hideleaf pir page --server https://books.example --publisher FINGERPRINT -o site`
    """
    result = call(hideleaf.pir.page, locals())
    lines = [
        f"Wrote the reader's page to {result.output}. Host the folder over HTTPS.",
        f"Name that site in `pir serve --allow-origin` at {' and '.join(result.servers)}.",
    ]
    show(result, as_json, lines)


@app.command()
def search(
    query: Annotated[list[str], argument("QUERY", "Words. A hit need not have them all.")],
    server: Servers,
    publisher: Publisher = None,
    k: Annotated[int, option("N", "How many hits to show.", "-k")] = 10,
    cache: CacheFolder = None,
    as_json: Json = False,
) -> None:
    """Rank a library's documents without the server learning the words or the hits.

    Example: `hideleaf pir search "software for reading ebooks" --server http://127.0.0.1:8000`
    """
    result = call(hideleaf.pir.search, locals(), query=" ".join(query))
    show(result, as_json, _describe_hits(result))


def _describe_hits(result: "hideleaf.pir.SearchResult") -> Iterator[str]:
    if result.hits:
        rows = [(f"{hit.score:5.2f}", hit.id, hit.title) for hit in result.hits]
        yield from aligned([("score", "id", "title"), *rows])
    else:
        yield "No document matches."
    if result.unmatched:
        yield f"No document has: {listed(result.unmatched)}."
    if result.ignored:
        yield f"Ignored, because the query is too long: {listed(result.ignored)}."
    if not result.exact:
        yield "The commonest words counted only in the documents where they weigh most."
    yield _describe_traffic(result)


@app.command()
def get(
    ids: Annotated[list[str], argument("ID...", "Ids, exactly as published.")],
    server: Servers,
    output: Annotated[str, option("FILE_OR_DIR", _SAVE_HELP, "--output", "-o")],
    publisher: Publisher = None,
    keyword: Annotated[bool, switch("--keyword", "Take each ID as a keyword.")] = False,
    matches: Annotated[int, option("N", "How many documents to fetch for each keyword.")] = 1,
    hide_length: Annotated[
        bool, switch("--hide-length", "Pay for the longest document, so that no size class shows.")
    ] = False,
    cache: CacheFolder = None,
    as_json: Json = False,
) -> None:
    """Fetch documents without the server learning which. Exits with 1 if any is absent.

    Example: `hideleaf pir get emma.txt --server http://127.0.0.1:8000 -o emma.txt`
    """
    piped = output == "-"
    if piped and (as_json or len(ids) * matches > 1):
        fail("standard output takes one document, and no --json; name a path")
    result = call(hideleaf.pir.get, locals(), piped=None, output=None if piped else output)
    if piped:
        _pipe(b"".join(result.documents.values()))
    else:
        show(result, as_json, _describe_fetch(result))
    if result.absent:
        fail(f"absent from the library: {listed(result.absent)}", ABSENT)


def _pipe(content: bytes) -> None:
    if sys.stdout.isatty():
        print(*map(printable, content.decode(errors="replace").splitlines()), sep="\n")
    else:
        sys.stdout.buffer.write(content)


def _describe_fetch(result: "hideleaf.pir.GetResult") -> Iterator[str]:
    for name, path in result.files.items():
        yield f"Wrote {path} ({in_units(len(result.documents[name]))})."
    if result.unfetched:
        yield f"{result.unfetched:,} more match(es) were not fetched; see --matches."
    yield _describe_traffic(result)


def _describe_traffic(result: "hideleaf.pir.GetResult | hideleaf.pir.SearchResult") -> str:
    return (
        f"Sent {in_units(result.upload_bytes)} and received {in_units(result.download_bytes)} "
        f"in {result.requests} requests."
    )
