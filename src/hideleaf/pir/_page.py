"""The reader's page: the files that a library serves, or that another site hosts."""

import html
import string
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hideleaf.pir._cache import parse_fingerprint
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName, is_url, replacing

INDEX, ASSETS = "index.html", "reader"
_PAGES = resources.files("hideleaf.pir") / "pages"
_MARK = b'<meta name="generator" content="hideleaf pir" />'
# A page that the library serves lets the reader name a second server.
_ANY_SERVER = "'self' https: http://127.0.0.1:* http://localhost:*"


@dataclass(frozen=True)
class PageResult:
    """The folder that `page` wrote, and the library that it reads."""

    output: Path
    servers: list[str]
    publisher: str


def page(*, server: Sequence[str] | str, publisher: str, output: PathName) -> PageResult:
    """Write the reader's page as static files, for a site that the library does not control.

    No server is contacted. Each must name that site in `allow_origin=`.

    Args:
        server: The library's URL, or both URLs of a two-server library.
        publisher: The fingerprint that must have signed.
        output: The folder. It is made if it does not exist.

    Example:
        >>> import hideleaf
        >>> signer = hideleaf.pir.build("books", output="books.pir").publisher
        >>> made = hideleaf.pir.page(server="https://books.example", publisher=signer, output="www")
        >>> sorted(path.name for path in made.output.iterdir())
        ['index.html', 'reader']
    """
    require_extra("pir", "httpx")
    from hideleaf.pir._http import server_urls

    urls, fingerprint, folder = server_urls(server), parse_fingerprint(publisher), Path(output)
    if any(":" in url.host for url in urls):
        raise HideleafError("a page's security policy cannot name an IPv6 address; use a host name")
    if is_url(output) or str(output) == "-" or folder.is_file() or not folder.parent.is_dir():
        raise HideleafError(f"the output {output} must be a folder, in a folder that exists")
    if (folder / INDEX).exists() and _MARK not in (folder / INDEX).read_bytes():
        raise HideleafError(f"{folder / INDEX} is another page; name another folder")
    servers = [str(url).rstrip("/") for url in urls]
    origins = " ".join(f"{url.scheme}://{url.netloc.decode()}" for url in urls)
    (folder / ASSETS).mkdir(parents=True, exist_ok=True)
    for name, content in page_files(servers, fingerprint, origins).items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(content)
    return PageResult(folder, servers, fingerprint)


def page_files(
    servers: Sequence[str] = (), publisher: str = "", reachable: str = _ANY_SERVER
) -> dict[str, bytes]:
    """Return each file by its path. With no servers, the page reads the library that serves it."""
    files = {f"{ASSETS}/{each.name}": each.read_bytes() for each in _PAGES.iterdir()}
    template = string.Template(files.pop(f"{ASSETS}/{INDEX}").decode())
    values = {"servers": " ".join(servers), "publisher": publisher, "reachable": reachable}
    index = template.substitute({name: html.escape(value) for name, value in values.items()})
    return files | {INDEX: index.encode()}
