"""File one catalogue's items in another's categories."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from hideleaf.catalog._duplicates import duplicates
from hideleaf.catalog._items import Categories, Items, read_items, read_labels, write_merged
from hideleaf.catalog._outcome import RUNNERS_UP, CategoryFlow, Outcome, ReviewItem, review_form
from hideleaf.core.arrays import Array
from hideleaf.core.tables import ReadOptions, TableLike, write_table
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice, require_range
from hideleaf.spec.output import PathName, check_output

METHODS = ("svm", "nb", "enb")
MAX_CATEGORIES, MAX_PAIRS, MAX_W = 5000, 25_000_000, 10_000


@dataclass(frozen=True)
class MergeResult:
    """How `merge` filed the incoming items."""

    items: int
    method: str
    w: float
    labelled: int
    without_category: int
    without_text: int
    master_unused: int
    """Master items with no category or no text, which are not trained on."""
    renamed: int
    """Incoming ids that the master has too, and that start with `incoming:` in `merged`."""
    skipped: int
    summary: list[CategoryFlow]
    review: list[ReviewItem]
    output: Path | None
    merged: Path | None
    table: pa.Table = field(repr=False)
    """What `output` holds: `id`, `category`, `confidence`, the runners-up and the two marks."""
    fits_nowhere: int = 0
    """Items that are like nothing in the master. They have no category in `merged`."""
    duplicates: int = 0
    """Items that the master already has. `merged` lists only the master's."""


def merge(
    master: TableLike,
    incoming: TableLike,
    *,
    output: PathName | None = None,
    method: str = "svm",
    classifier: Any = None,
    w: float | None = None,
    labels: TableLike | None = None,
    merged: PathName | None = None,
    keep_all: bool = False,
    review: int = 0,
    review_output: PathName | None = None,
    id: str | None = None,
    text: str | None = None,
    category: str | None = None,
    incoming_id: str | None = None,
    incoming_text: str | None = None,
    incoming_category: str | None = None,
    **reading: Unpack[ReadOptions],
) -> MergeResult:
    """File each incoming item in a category of the master, with the supplier's own as evidence.

    After Agrawal and Srikant, "On Integrating Catalogs" (WWW 2001).

    Args:
        master: Your catalogue, whose categories are learned from its text.
        incoming: The catalogue to be filed.
        output: A table to write each item's category, confidence and runners-up to.
        method: `svm`; `nb`, naive Bayes on the text alone; or `enb`, the paper's enhanced Bayes.
        classifier: A scikit-learn classifier to take the SVM's place. A copy of it is trained.
        w: The weight of the incoming categories; 0 ignores them. By default 1 for `svm`, and for
            `enb` tuned on `labels`, or else 10.
        labels: A table of ids and categories, which override the classifier and also train it.
        merged: A table to write both catalogues to, under the master's categories. It leaves out
            items that the master already has, and gives no category to those that fit nowhere.
        keep_all: Put every incoming item in `merged`, in its nearest category.
        review: How many low-confidence items to list.
        review_output: A table to write that list to. Once filled in, it can be passed as `labels`.
        id: The column of ids, if not `id`. Without one, items are numbered from 1.
        text: The column of text, if not `text`.
        category: The column of categories, if not `category`.
        incoming_id: The incoming table's column of ids, if it differs from the master's.
        incoming_text: Likewise for its text.
        incoming_category: Likewise for its categories.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.catalog.merge("shop.csv", "supplier.csv", output="filed.csv")
        >>> [(flow.incoming, flow.went_to[0].category) for flow in result.summary]
        [('Computers', 'Laptops'), ('Power', 'Chargers')]
    """
    require_choice("method", str(method), METHODS)
    if classifier is not None and method != "svm":
        raise HideleafError("`classifier=` takes the SVM's place; leave out `method=`")
    require_range("w", w, 0, MAX_W)
    if w and method == "nb":
        raise HideleafError("`method='nb'` takes no `w=`; use `method='enb'`")
    if review < 0 or (review_output and not review):
        raise HideleafError("`review=` must give the number of items to list")
    outputs = [
        check_output(o, [master, incoming, labels]) for o in (output, merged, review_output) if o
    ]
    if any(a.resolve() == b.resolve() for a, b in itertools.combinations(outputs, 2)):
        raise HideleafError("two outputs have the same name; give each its own")
    ours = read_items(master, (id, text, category), reading, is_master=True, whole=bool(merged))
    names = incoming_id or id, incoming_text or text, incoming_category or category
    theirs = read_items(incoming, names, reading, is_master=False, whole=bool(merged))
    categories, groups = Categories(), Categories()
    filed, grouped = categories.number(ours.categories), groups.number(theirs.categories)
    given, bad_labels = _given(labels, theirs, (names[0], category), categories, reading)
    _check_sizes(ours, len(categories), len(groups))

    from hideleaf.catalog._categorizer import Categorizer

    categorizer = Categorizer(ours.texts, filed, categories.names, theirs.texts, grouped, given)
    w, best, proba = categorizer.run(method, classifier, w, 1 + RUNNERS_UP)
    twins = duplicates(ours, theirs)
    twin_categories = np.where(twins >= 0, filed[twins], -1)
    # A label that differs from the master's category says that this is another item.
    twins[(given >= 0) & (given != twin_categories)] = -1
    settled = np.where(given >= 0, given, twin_categories)
    nowhere = categorizer.fits_nowhere() & (settled < 0) & (twins < 0)
    known = settled >= 0
    best[known], proba[known | nowhere] = -1, 0.0
    best[known, 0], proba[known, 0] = settled[known], 1.0
    twin_ids = [ours.ids[place] if place >= 0 else None for place in twins.tolist()]
    outcome = Outcome(
        theirs, grouped, groups.names, categories.names, best, proba, nowhere, twin_ids
    )
    table, to_review = outcome.table(), outcome.review(review, known)
    for path, content in ((output, table), (review_output, review_form(to_review))):
        if path:
            write_table(path, content.schema, content.to_batches())
    renamed = write_merged(merged, ours, outcome.to_merge(keep_all)) if merged else 0
    return MergeResult(
        items=len(table),
        method=method if classifier is None else type(classifier).__name__,
        w=w,
        labelled=int((given >= 0).sum()),
        without_category=int((grouped < 0).sum()),
        without_text=int((~categorizer.has_text).sum()),
        master_unused=len(filed) - len(categorizer.usable),
        renamed=renamed,
        skipped=ours.skipped + theirs.skipped + bad_labels,
        summary=outcome.summary(),
        review=to_review,
        output=Path(output) if output else None,
        merged=Path(merged) if merged else None,
        table=table,
        fits_nowhere=int(nowhere.sum()),
        duplicates=int((twins >= 0).sum()),
    )


def _given(
    labels: TableLike | None,
    items: Items,
    names: tuple[str | None, str | None],
    categories: Categories,
    reading: ReadOptions,
) -> tuple[Array, int]:
    given = np.full(len(items.ids), -1)
    if labels is None:
        return given, 0
    chosen, skipped = read_labels(labels, items.ids, names, reading)
    known = len(categories)
    given[list(chosen)] = categories.number(chosen.values())
    if new := len(categories) - known:
        log.warning("the labels add %d category(ies) that the master lacks; check for typos", new)
    return given, skipped


def _check_sizes(master: Items, categories: int, groups: int) -> None:
    if categories < 2:
        cause = "the master has fewer than two categories to choose from; check `category=`"
        raise TableError(cause, master.source)
    if categories > MAX_CATEGORIES:
        cause = f"the master is over the limit of {MAX_CATEGORIES:,} categories; check `category=`"
        raise TableError(cause, master.source)
    if categories * groups > MAX_PAIRS:
        raise HideleafError(
            f"master categories times incoming categories is over the limit of {MAX_PAIRS:,}; "
            "merge the incoming catalogue in parts"
        )
