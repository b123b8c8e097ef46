"""The demo's chapter on what the first chapter's release gives away."""

from pathlib import Path

from hideleaf import audit
from hideleaf.spec.wording import percent
from hideleaf.tour.story import DemoChapter, DemoStep

COLUMNS_SHOWN = 6


def tell(folder: Path) -> DemoChapter:
    result = audit(
        folder / "release.parquet",
        original=folder / "people.csv",
        key=folder / "owner.key",
        html=folder / "audit.html",
    )
    unique = result.unique_rows or 0.0
    hashed = [column for column in result.columns if column.method == "hash"]
    hashed.sort(key=lambda column: -(column.recovered or 0))
    shown = [
        [column.name, percent(column.recovered or 0), percent(column.baseline or 0)]
        for column in hashed[:COLUMNS_SHOWN]
    ]
    steps = [
        DemoStep(
            "Before sending the hashed release, the owner reads it as a curious recipient would. "
            "Matching its tokens to the patterns of a known census names these cells:",
            [
                "hideleaf audit release.parquet --original people.csv --key owner.key "
                "--html audit.html"
            ],
            [["Column", "Recovered", "By guessing"], *shown],
        ),
        DemoStep(
            f"And {percent(unique)} of the rows are unique. Hashing suits a recipient "
            "whom you trust not to try; for anyone else, use an epsilon. Run `hideleaf audit` on "
            "every release before you send it."
        ),
    ]
    return DemoChapter("See what a release gives away", steps, {"unique_rows": unique})
