"""Findings on the release as a whole: unique rows, rows that can be pooled, and the key."""

from collections.abc import Sequence

from hideleaf.core.guarantee import Guarantee
from hideleaf.owner.audit.randomized import epsilon_severity, errors_removed
from hideleaf.owner.audit.results import ColumnAudit, Finding, SinglingOut
from hideleaf.owner.audit.samples import HeadCount
from hideleaf.spec.wording import listed, percent

# A pooling attack is graded by its gain, or by the share of wrong guesses that it puts right.
HIGH_GAIN, HIGH_REMOVED, MEDIUM_GAIN, MEDIUM_REMOVED = 0.1, 0.3, 0.03, 0.15


def unique_rows_finding(share: float | None, singling_out: Sequence[SinglingOut]) -> Finding | None:
    if share is None or share < 0.01:
        return None
    text = f"No other row matches {percent(share)} of the rows in their hashed and kept columns."
    if few := next((each for each in singling_out if each.unique_rows >= share / 2), None):
        text += (
            f" Knowing {len(few.columns)} of them ({', '.join(few.columns)}) singles out "
            f"{percent(few.unique_rows)}, and gives the rest of that person's row."
        )
    mend = "Leave out or randomize those columns, give numbers fewer `edges`, or set `min_count`."
    return Finding("unique-rows", "high" if share >= 0.5 else "medium", None, text, mend)


def row_order_finding(columns: Sequence[ColumnAudit]) -> Finding:
    text = "The rows may be in the table's own order, which can show time, or link them to a list."
    severity, column, reached = _pooling(columns, "order", "neighbouring rows")
    if column:
        text = f"The order of the rows tells of it.{reached} No epsilon holds for this order."
    return Finding("row-order", severity, column, text, "Run `hideleaf protect --shuffle`.")


def repeated_people_finding(
    columns: Sequence[ColumnAudit], person: str, count: HeadCount, total: Guarantee | None
) -> Finding:
    """`total` is for the person with most rows, over all releases."""
    severity, column, reached = _pooling(columns, "person", "each person's rows")
    text = (
        f"By the column {person}, {count.rows:,} rows are of {count.people:,} people, with up to "
        f"{count.most:,} each."
    )
    if total:
        text += f" The rows of one person add up, to {total}."
    severe = severity == "high" or (total and epsilon_severity(total) == "high")
    mend = (
        "Release one row for each person, or divide `epsilon` by the most rows that one has. "
        "Leaving out the id and shuffling hinder this attack, but lower no epsilon."
    )
    return Finding("repeated-people", "high" if severe else "medium", column, text + reached, mend)


def _pooling(columns: Sequence[ColumnAudit], attack: str, rows: str) -> tuple[str, str | None, str]:
    """Return the severity, the column that is most exposed, and the figures in words."""
    graded = []
    for column in columns:
        if attack in column.attacks:
            alone, pooled = column.attacks["report"], column.attacks[attack]
            gain, removed = pooled - alone, errors_removed(alone, pooled)
            if gain >= MEDIUM_GAIN or removed >= MEDIUM_REMOVED:
                high = gain >= HIGH_GAIN or removed >= HIGH_REMOVED
                graded.append((high, removed, column.name, alone, pooled))
    if not graded:
        return "low", None, ""
    (high, _, name, alone, pooled), *others = sorted(graded, reverse=True)
    text = (
        f" Pooling the reports of {rows} recovers {percent(pooled)} of its values, where one "
        f"report gives {percent(alone)}."
    )
    if others:
        text += f" It also works on {listed([each[2] for each in others], 5)}."
    return "high" if high else "medium", name, text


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
