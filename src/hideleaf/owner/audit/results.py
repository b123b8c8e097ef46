"""What an audit reports. Nothing here holds a cell."""

from dataclasses import dataclass, field

from hideleaf.core.guarantee import Guarantee

_ATTACKS = {"report": "one report", "person": "a person's rows", "order": "neighbouring rows"}


@dataclass(frozen=True)
class Finding:
    """One weakness of a release, with its severity and how to mend it."""

    kind: str
    severity: str
    column: str | None
    text: str
    mend: str


@dataclass
class ColumnAudit:
    """What one column gives away, as shares. A figure is None where it does not apply."""

    name: str
    method: str
    epsilon: float | None = None
    recovered: float | None = None
    """The share of cells guessed right by the best of `attacks`."""
    baseline: float | None = None
    """The share that guessing the commonest value gets."""
    recoverable: float | None = None
    """For a hashed column with no reference: `recovered`, as two halves of the release suggest."""
    recovered_with_others: float | None = None
    sharpened_by: str | None = None
    """The other column that gives `recovered_with_others`."""
    order_recovered: float | None = None
    """The rank correlation between a number's true bucket order and a recipient's guess."""
    leaked_key: float | None = None
    """The share of cells that the key and a list of likely values would give."""
    breach: float | None = None
    """For baskets: how sure the worst itemset's presence in a report makes one of its items."""
    findings: list[Finding] = field(default_factory=list, repr=False)
    attacks: dict[str, float] = field(default_factory=dict)
    """The share that each attack reached. One that found nothing to work on is left out."""

    def record(self, attack: str, share: float | None) -> None:
        if share is not None:
            self.attacks[attack] = share
            self.recovered = max(self.attacks.values())

    @property
    def best_attack(self) -> str:
        """The attack that reached most, in a few words."""
        if self.recovered is None and self.recoverable is None:
            return "not measured"
        best = max(self.attacks, key=self.attacks.__getitem__, default="in the clear")
        return f"with {self.sharpened_by}" if best == "correlation" else _ATTACKS.get(best, best)

    def note(self, kind: str, severity: str, text: str, mend: str) -> None:
        self.findings.append(Finding(kind, severity, self.name, text, mend))


@dataclass(frozen=True)
class SinglingOut:
    """How many rows a few columns single out."""

    columns: list[str]
    unique_rows: float
    """The share of rows that no other row matches in these columns."""


@dataclass(frozen=True)
class AuditResult:
    """What a release gives away, from `audit`."""

    rows: int
    epsilon: float | None
    """One row's total in this release, over the columns that have a guarantee."""
    releases: int
    uncovered: list[str]
    unique_rows: float | None
    """None if the release has no hashed or kept column to compare rows by, the label aside."""
    singling_out: list[SinglingOut]
    columns: list[ColumnAudit]
    findings: list[Finding]
    """The most severe first."""
    caveat: str
    privacy: Guarantee | None = None
    person: str | None = None
    """The column that tells people apart, as given or as found."""
    rows_per_person: int | None = None
    """The most rows that one person has."""
    person_privacy: Guarantee | None = None
    """`privacy`, for all the rows of that person."""
