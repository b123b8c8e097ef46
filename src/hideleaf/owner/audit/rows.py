"""Findings on the release as a whole: unique rows, what is in the clear, and the key."""

from collections.abc import Sequence

from hideleaf.owner.audit.results import ColumnAudit, Finding, SinglingOut
from hideleaf.spec.wording import percent


def unique_rows_finding(share: float, singling_out: Sequence[SinglingOut]) -> Finding | None:
    if share < 0.01:
        return None
    text = f"No other row matches {percent(share)} of the rows in their hashed and kept columns."
    if few := next((each for each in singling_out if each.unique_rows >= share / 2), None):
        text += (
            f" Knowing {len(few.columns)} of them ({', '.join(few.columns)}) singles out "
            f"{percent(few.unique_rows)}, and gives the rest of that person's row."
        )
    mend = "Leave out or randomize those columns, give numbers fewer `edges`, or set `min_count`."
    return Finding("unique-rows", "high" if share >= 0.5 else "medium", None, text, mend)


def row_order_finding() -> Finding:
    text = "The rows may be in the table's own order, which can show time, or link them to a list."
    return Finding("row-order", "low", None, text, "Run `hideleaf protect --shuffle`.")


def leaked_key_finding(hashed: Sequence[ColumnAudit]) -> Finding:
    text = (
        f"A leaked key would give the names of all {len(hashed)} hashed column(s), every number's "
        "bucket, every date, and each value that someone can list"
    )
    if shares := [each.leaked_key for each in hashed if each.leaked_key is not None]:
        text += (
            f": {percent(sum(shares) / len(shares))} of these cells, with the reference as the list"
        )
    mend = "Keep the key apart from releases, with one for each recipient; or randomize instead."
    return Finding("leaked-key", "low", None, text + ".", mend)
