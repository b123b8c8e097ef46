"""`guard policy`: draft a commented policy, with no range or value that only a few people have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.guarantee import as_written
from hideleaf.core.kinds import SAMPLE_ROWS, guess_kinds, name_words, named_as_code
from hideleaf.core.settings_file import checked_settings, parse_toml
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike, even_sample
from hideleaf.core.toml_text import column_table, toml_key, toml_settings
from hideleaf.guard._cells import ColumnReader
from hideleaf.guard._policy import MAX_BOUND, MAX_ROWS_PER_PERSON, POLICY_FORMAT, Policy
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output, replacing
from hideleaf.spec.wording import percent

CROWD, MOST_VALUES = 10, 50
_ID_WORDS = {"id", "pid", "nr", "email", "ssn", "person", "patient", "customer", "user"}
_OPENING = f"""\
# A draft. Keep the file private, since its comments count rows. Delete a column's table to keep
# queries from naming it.
#
# Researchers see these settings, and no noise covers them. The ranges, values and bounds come from
# your rows, though each rests on {CROWD} people or more. Check them against what is publicly known,
# and then delete `drafted`. Until then, every answer says that they are outside its guarantee.
"""


@dataclass(frozen=True)
class PolicyResult:
    """The policy that `policy` drafted."""

    person: str | None
    columns: dict[str, str]
    """Each column's kind: `text`, `number` or `date`."""
    output: Path | None
    text: str = field(repr=False)
    """The policy's TOML."""


def policy(
    table: TableLike,
    *,
    output: PathName | None = None,
    person: str | None = None,
    budget: float = 1.0,
    researcher: Sequence[str] | str = (),
    **reading: Unpack[ReadOptions],
) -> PolicyResult:
    """Draft a policy for `query` and `serve`. Read it before you use it.

    Args:
        table: The clear rows.
        output: The TOML file to write.
        person: The column of ids, if a person may have several rows.
        budget: The epsilon that all queries together may spend.
        researcher: The names of those who get an equal share of it from `serve`.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> drafted = hideleaf.guard.policy("people.csv", output="draft.toml")
        >>> drafted.columns["age"], drafted.columns["sex"]
        ('number', 'text')
    """
    path = None if output is None else check_output(output, [table])
    if not 0.01 <= budget <= 1e6:
        raise HideleafError("`budget=` must be from 0.01 to 1,000,000")
    opened = Table(
        table, {**reading, "skip_bad_rows": True}, [person] if person else [], guess=False
    )
    person = person and opened.find(person)
    whole = list(opened.batches())
    batches = [batch for batch in map(Batch.without_skipped, whole) if len(batch)]
    if not batches:
        raise TableError("every row was skipped, so there is nothing to draft from", opened.source)
    if skipped := sum(map(len, whole)) - sum(map(len, batches)):
        log.warning("%s: %s bad row(s) are skipped, as in queries", opened.source, f"{skipped:,}")
    names = [researcher] if isinstance(researcher, str) else researcher
    text = _Drafter(batches, person).text(budget, names)
    settings = parse_toml(text.encode(), "the draft")
    drafted = checked_settings(settings, Policy, "the draft", "options", POLICY_FORMAT)
    if path:
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return PolicyResult(person, {n: each.kind for n, each in drafted.columns.items()}, path, text)


class _Drafter:
    def __init__(self, batches: list[Batch], person: str | None) -> None:
        self._batches, self._person = batches, person
        self._people = pa.array(np.arange(sum(map(len, batches))))
        if person:
            self._people = self._read(person, "person").dictionary_encode().indices
        self._waves: dict[str, int] = {}
        """The columns in which nobody has a value twice, and how many values they list."""

    def text(self, budget: float, researchers: Sequence[str]) -> str:
        names = [name for name in self._batches[0].columns if name != self._person]
        guesses = guess_kinds(even_sample(self._batches, SAMPLE_ROWS), names)
        tables = [self._table(name, guesses[name].settings) for name in names]
        share = float(as_written(budget) * 10**6 // max(1, len(researchers)) / 10**6)
        shares = toml_settings(dict.fromkeys(map(toml_key, researchers), share))
        top = (
            f"{_OPENING}format = {POLICY_FORMAT}\ndrafted = true\n\n{self._unit()}\n"
            "# The epsilon that all queries together may spend, and the price of one aggregate.\n"
            + toml_settings({"budget": budget, "epsilon": min(0.1, max(share, 0.001) / 2)})
        )
        who = "[researchers]\n# Who may ask `guard serve`, and the most that each may spend.\n"
        return "\n".join([top, who + (shares or "# ann = 0.5\n"), *tables])

    def _unit(self) -> str:
        if not self._person:
            return '# Each row is taken for one person.\nunit = "row"\n'
        sizes = np.sort(np.bincount(self._people.drop_null().to_numpy()))
        most = min(MAX_ROWS_PER_PERSON, int(sizes[-CROWD])) if len(sizes) >= CROWD else 1
        unit = {"unit": "person", "person": self._person, "rows_per_person": most}
        over = f"{(sizes > most).sum():,} person(s) have more rows than may count"
        text = f"# All of a person's rows are protected. {over}.\n{toml_settings(unit)}"
        if self._waves and most > 1:
            text += "# Nobody has two rows with one value here, so a query on one has less noise.\n"
            text += toml_settings({"one_row_per": [min(self._waves, key=self._waves.__getitem__)]})
        return text

    def _read(self, name: str, kind: str) -> pa.Array:
        reader = ColumnReader(name, kind)
        for batch in self._batches:
            reader.add(batch)
        for doubt in reader.doubts():
            log.warning("%s; give queries the same options", doubt)
        return reader.cells()

    def _table(self, name: str, guess: dict[str, Any]) -> str:
        if guess.get("as") == "date":
            self._read(name, "date")
            return column_table(name, "dates", {"as": "date"})
        numeric = guess.get("as") == "number" or (guess.get("digits") and not named_as_code(name))
        cells = self._read(name, "number" if numeric else "text")
        rows = pa.table({"cell": cells, "person": self._people}).filter(self._people.is_valid())
        pairs = rows.group_by(["cell", "person"]).aggregate([])
        tally = pc.value_counts(pairs["cell"])
        self._notice_repeated_ids(name, len(tally), len(rows))
        settings: dict[str, Any] = {}
        comment = "text"
        if numeric:
            settings, comment = _number_settings(name, rows.drop_null())
        if 0 < len(tally) <= MOST_VALUES and pc.min(tally.field("counts")).as_py() >= CROWD:
            keys = tally.field("values").sort().to_pylist()
            spellings = {} if numeric else self._spellings(name)
            settings["values"] = ["" if key is None else spellings.get(key, key) for key in keys]
            self._waves |= {name: len(keys)} if len(pairs) == len(rows) else {}
        elif not numeric:
            comment += " with many values or rare ones; GROUP BY privately finds the common ones"
        return column_table(name, comment, settings)

    def _spellings(self, name: str) -> dict[str, str]:
        """Return the commonest spelling of each canonical text."""
        tally = pc.value_counts(pa.chunked_array([batch[name] for batch in self._batches]))
        rising = sorted(tally.to_pylist(), key=lambda each: (each["counts"], each["values"]))
        return {fold(each["values"]): " ".join(each["values"].split()) for each in rising}

    def _notice_repeated_ids(self, name: str, values: int, rows: int) -> None:
        if not self._person and _ID_WORDS & set(name_words(name)) and MOST_VALUES < values < rows:
            log.warning(
                "%r may name people, and repeats; if so, pass it as `person=`, or only single "
                "rows are protected",
                name,
            )


def _number_settings(name: str, rows: pa.Table) -> tuple[dict[str, Any], str]:
    """The range reaches the tenth most extreme person at each end, and then a round number."""
    ends = rows.group_by("person").aggregate([("cell", "min"), ("cell", "max")])
    lows, highs = (np.sort(ends[each].to_numpy()) for each in ("cell_min", "cell_max"))
    if len(ends) < 2 * CROWD or max(-lows[CROWD - 1], highs[-CROWD]) > MAX_BOUND / 10:
        return {"as": "number"}, "numbers; write a `range` to allow sums, means and quantiles"
    span, cells = _rounded_out(lows[CROWD - 1], highs[-CROWD]), rows["cell"].to_numpy()
    if not (outside := int((cells != cells.clip(*span)).sum())):
        return {"range": span}, "numbers"
    if outside > len(cells) / 100:
        log.warning(
            "%s of %r lies outside its range; widen it", percent(outside / len(cells)), name
        )
    return {"range": span}, f"numbers; {outside:,} lie outside the range, and count as its ends"


def _rounded_out(low: float, high: float) -> list[float]:
    if low == high:
        low, high = min(low, 0), max(high, float(low >= 0))
    power = math.floor(math.log10(high - low))
    step = as_written(10) ** power
    return [float(as_written(low) // step * step), float(-(-as_written(high) // step) * step)]
