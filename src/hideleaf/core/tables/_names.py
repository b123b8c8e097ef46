"""Give every column a name of its own, and find columns by name."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from hideleaf.core.tables._headings import Rows
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError


def joined_names(rows: Rows, expected: Collection[str]) -> list[str]:
    """Name each column by the header's first row, and by lower ones while that is not enough.

    A heading also stands over the unnamed columns to its right that a lower row names.
    """
    width = max(map(len, rows))
    first, *lower = ([cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows)
    names, wanted = list(first), set(map(fold, expected))
    for row in lower:
        for at in range(1, width):
            names[at] = names[at] or (names[at - 1] if row[at] and row[at - 1] else "")
        counts = Counter(names)
        names = [
            f"{name} {cell}".strip() if (counts[name] > 1 or not name) and cell != name else name
            for name, cell in zip(names, row, strict=True)
        ]
    # A plan may know a column by its first row alone.
    once = {name for name, count in Counter(first).items() if count == 1 and fold(name) in wanted}
    return [top if top in once else name for top, name in zip(first, names, strict=True)]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the columns that share a name, and call one that has none by its position."""
    counts, seen = Counter(map(fold, names)), Counter[str]()
    distinct = []
    for position, name in enumerate(names, 1):
        seen[folded := fold(name)] += 1
        if not folded:
            name = f"column {position}" + " (unnamed)" * (f"column {position}" in counts)
        elif counts[folded] > 1:
            name = f"{name} ({seen[folded]})"
        distinct.append(name)
    return distinct


def positions_of(names: Sequence[str], wanted: Iterable[str], source: str) -> dict[str, int]:
    found = defaultdict(list)
    for position, name in enumerate(names):
        found[fold(name)].append(position)
    for name in wanted:
        if fold(name) not in found and fold(f"{name} (2)") in found:
            cause = f"two columns have this name; call them {name + ' (1)'!r} and so on"
            raise TableError(cause, source, column=name)
        if fold(name) not in found:
            # The other names are not listed: if the header is missing, they are cells.
            hint = "check the name, the separator and the header (`names=` supplies one)"
            if similar := difflib.get_close_matches(fold(name), found, 1, 0.75):
                hint = f"column {found[similar[0]][0] + 1} has a similar name"
            cause = f"there is no column {name!r} among the {len(names)} found; {hint}"
            raise TableError(cause, source)
        if len(found[fold(name)]) > 1:
            raise TableError("two columns have this name; rename one", source, column=name)
    return {name: found[fold(name)][0] for name in wanted}
