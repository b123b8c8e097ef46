"""`hideleaf audit`."""

import textwrap
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show, working
from hideleaf.cli._options import Json, KeyPath, argument, option, reads_tables
from hideleaf.core.guarantee import statement
from hideleaf.spec.options import require_choice
from hideleaf.spec.tokens import HASHED_FIELD
from hideleaf.spec.wording import SEVERITIES, percent

app = typer.Typer()


@app.command()
@reads_tables
def audit(
    release: Annotated[list[str], argument("RELEASE...", "Or a model or a synthetic table.")],
    original: Annotated[
        list[str] | None, option("TABLE", "The clear table, to score guesses.")
    ] = None,
    reference: Annotated[
        list[str] | None, option("TABLE", "A table that a recipient might know.")
    ] = None,
    holdout: Annotated[
        list[str] | None, option("TABLE", "Rows that were not used, to test membership.")
    ] = None,
    epsilon: Annotated[float | None, option("E", "The claim of a synthetic table in CSV.")] = None,
    key: KeyPath = None,
    releases: Annotated[int, option("N", "How often the same people will be released.")] = 1,
    person: Annotated[
        str | None, option("COLUMN", "The id of people who may have several rows.")
    ] = None,
    html: Annotated[str | None, option("FILE", "Write a page here.")] = None,
    fail_on: Annotated[
        str | None, option("low|medium|high", "Exit 1 on a finding of this severity or more.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Say what a release gives away, before you send it.

    With --holdout, say whether a model or a synthetic table tells who was in the original.

    Example: `hideleaf audit release.parquet --original people.csv --key owner.key --html page.html`
    """
    with working():
        require_choice("fail_on", fail_on, SEVERITIES)
    result: Any = call(hideleaf.audit, locals(), fail_on=None)
    show(result, as_json, _describe_membership(result) if holdout else _describe(result))
    failing = SEVERITIES[SEVERITIES.index(fail_on) :] if fail_on else ()
    if any(finding.severity in failing for finding in result.findings):
        raise typer.Exit(1)


def _share(share: float | None) -> str:
    return "" if share is None else percent(share)


def _describe(result: "hideleaf.AuditResult") -> Iterator[str]:
    if result.unique_rows is None:
        yield f"{result.rows:,} rows. With no hashed or kept feature, uniqueness is not measured."
    else:
        yield f"{result.rows:,} rows, of which {percent(result.unique_rows)} are unique."
    yield statement(result.privacy)
    if result.person:
        cost = f": {result.person_privacy}" if result.person_privacy else ""
        yield f"By {result.person}, a person has up to {result.rows_per_person:,} row(s){cost}."
    rows = [
        [
            column.name,
            column.method,
            f"{column.epsilon:g}" if column.epsilon else "none",
            _share(column.recovered) or _share(column.recoverable),
            _share(column.baseline),
            column.best_attack,
        ]
        for column in result.columns
    ]
    titles = ["Column", "Method", "Epsilon", "Recovered", "By guessing", "Best attack"]
    yield from ("", *aligned([titles, *rows]))
    yield from _findings(result, "release")
    if any(column.recovered is None for column in result.columns):
        yield "These shares are estimates. With --original, guesses are scored."
    if any(HASHED_FIELD.fullmatch(column.name) for column in result.columns):
        yield "With --key, hashed columns go by their own names."


def _describe_membership(result: "hideleaf.MembershipResult") -> Iterator[str]:
    yield f"{result.rows:,} rows that were used, against {result.holdout_rows:,} that were not."
    rows = [
        [
            each.name,
            f"{each.auc:.3f}",
            "{:.3f} to {:.3f}".format(*each.interval),
            f"{each.epsilon_lower_bound:g}",
        ]
        for each in result.attacks
    ]
    yield from ("", *aligned([["Attack", "AUC", "Interval", "Epsilon proved"], *rows]), "")
    claim = f"The claim is {result.privacy}." if result.privacy else "No guarantee is recorded."
    yield f"A coin has an AUC of 0.5. Epsilon is at least {result.epsilon_lower_bound:g}. {claim}"
    yield from _findings(result, result.subject)


def _findings(
    result: "hideleaf.AuditResult | hideleaf.MembershipResult", subject: str
) -> Iterator[str]:
    for finding in result.findings:
        yield from ("", f"{finding.severity.upper()}: {finding.column or 'the whole ' + subject}")
        for text in (finding.text, f"To mend it: {finding.mend}"):
            yield from textwrap.wrap(text, 92, initial_indent="  ", subsequent_indent="  ")
    yield from ("", *textwrap.wrap(result.caveat, 92))
