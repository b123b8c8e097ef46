"""Find the columns of a release that a caller names."""

import difflib
from collections.abc import Iterable, Sequence

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.base import guarantee_of
from hideleaf.core.release import Release
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError

_STUDIED = "reports", "answers", "strings", "text"


def find_column(release: Release, asked: str) -> str:
    public = release.plan.public
    names = {fold(name): name for name in public.showing(*_STUDIED) if release.holds(name)}
    if fold(asked) in names:
        return names[fold(asked)]
    shown = difflib.get_close_matches(fold(asked), names, 20, 0)
    hashed = " (hashed ones cannot be studied)" * bool(public.hashed)
    raise HideleafError(
        f"{release.source} has no randomized or kept column {asked!r}{hashed}; "
        f"it has {', '.join(names[name] for name in shown) or 'none'}"
    )


def columns_left_out(release: Release, asked: Sequence[str] | None) -> set[str]:
    """Return the columns that were not asked for, or that this release does not hold."""
    columns = release.plan.public.columns
    if asked:
        names = [asked] if isinstance(asked, str) else asked
        return set(columns) - {find_column(release, name) for name in names}
    return {name for name in release.plan.public.training_columns if not release.holds(name)}


def guarantee_over(release: Release, names: Iterable[str]) -> Guarantee | None:
    return guarantee_of({name: release.plan.public.columns[name] for name in names})
