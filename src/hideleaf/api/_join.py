"""Join the releases of several owners."""

from collections.abc import Sequence

from hideleaf.analyst.joining.joining import join_sides
from hideleaf.analyst.joining.results import JoinResult
from hideleaf.analyst.joining.sides import open_sides
from hideleaf.spec.options import require_choice
from hideleaf.spec.output import PathName, check_output


def join(
    releases: Sequence[PathName],
    *,
    output: PathName,
    keep_unmatched: bool = False,
    repeats: str | None = None,
) -> JoinResult:
    """Put side by side the columns that several owners released for the same people.

    It needs no key. The result is a release with no link tokens, in the order of the labelled
    release or, if there is none, of the first.

    Args:
        releases: Files or folders of two or more owners, all protected with one `link_key`.
        output: The release to write.
        keep_unmatched: Keep all rows of the labelled release, even those that another lacks.
        repeats: Of an owner's rows with one id, join the `first`, the `last` or `all`, or `drop`
            them. By default a repeated id is an error.

    Example:
        >>> import hideleaf
        >>> link_key = hideleaf.keygen("link.key").output
        >>> bank = {"email": ["ann@example.org", "bo@example.org"], "default": ["no", "yes"]}
        >>> shop = {"mail": ["BO@example.org", "cy@example.org"], "town": ["Ayr", "Ely"]}
        >>> _ = hideleaf.plan(bank, label="default", link="email", output="bank.toml")
        >>> _ = hideleaf.plan(shop, link="mail", output="shop.toml")
        >>> for name, table in {"bank": bank, "shop": shop}.items():
        ...     keys = {"key": hideleaf.keygen(f"{name}.key").output, "link_key": link_key}
        ...     _ = hideleaf.protect(table, plan=f"{name}.toml", output=f"{name}.parquet", **keys)
        >>> hideleaf.join(["bank.parquet", "shop.parquet"], output="both.parquet").rows
        1
    """
    require_choice("repeats", repeats, ("first", "last", "all", "drop"))
    path = check_output(output, [releases])
    return join_sides(open_sides(releases), path, keep_unmatched, repeats)
