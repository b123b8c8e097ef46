"""The demo's chapter on catalogues: merge two, and search the result by its numbers."""

import csv
import random
from collections.abc import Iterable
from pathlib import Path

from hideleaf import catalog
from hideleaf.tour.story import DemoChapter, DemoStep

# The shop's category: the supplier's name for it, and words that its titles tend to use.
_KINDS = {
    "Laptops": ("Mobile computing", "laptop notebook ultrabook keyboard backlit convertible"),
    "Tablets": ("Touch devices", "tablet slate stylus touch convertible reader"),
    "Monitors": ("Displays", "monitor panel curved stand office reader"),
    "Televisions": ("Home cinema", "television smart tuner curved panel remote"),
    "Chargers": ("Power", "charger adapter mains plug travel fast"),
    "Power banks": ("On the go", "powerbank pocket travel fast solar adapter"),
}
_BRANDS = ["Alder", "Birch", "Hazel", "Larch", "Rowan"]
_PUFFERY = ["pro", "plus", "slim", "classic", "ultra", "eco", "prime", "compact"]
_QUERY = "birch 16gb ram 14in <1.6kg"


def tell(folder: Path) -> DemoChapter:
    shop, supplier, truth = write_catalogues(folder)
    merged, index = folder / "everything.csv", folder / "everything.index"
    plain = catalog.merge(shop, supplier, w=0)
    result = catalog.merge(shop, supplier, output=folder / "filed.csv", merged=merged)
    before, after = (
        sum(map(str.__eq__, each.table["category"].to_pylist(), truth)) / len(truth)
        for each in (plain, result)
    )
    indexed = catalog.index(merged, output=index)
    hits = catalog.search(index, _QUERY, k=3).hits
    flows = [
        [f"{flow.incoming}", ", ".join(f"{to.category} {to.share:.0%}" for to in flow.went_to[:2])]
        for flow in result.summary
    ]
    answers = [[hit.text, ", ".join(f"{match.found}" for match in hit.matches)] for hit in hits]
    steps = [
        DemoStep(
            f"A shop takes on a supplier's {result.items} items. Both catalogues are generated, "
            f"and so are these figures. By text alone {before:.0%} of the items are filed rightly; "
            f"with the supplier's own categories as evidence, {after:.0%}.",
            ["hideleaf catalog merge shop.csv supplier.csv -o filed.csv --merged everything.csv"],
            [["Supplier's category", "Went to"], *flows],
        ),
        DemoStep(
            f"All {indexed.documents:,} items can now be searched by their numbers, in whichever "
            "unit each was written. Every hit says which of its numbers answered the query's.",
            [
                "hideleaf catalog index everything.csv -o everything.index",
                f'hideleaf catalog search everything.index "{_QUERY}" -k 3',
            ],
            [["Hit", "Answered by"], *answers],
        ),
    ]
    figures = {"accuracy_by_text": before, "accuracy": after, "documents": indexed.documents}
    return DemoChapter("Merge two catalogues, and search them by their numbers", steps, figures)


def write_catalogues(folder: Path) -> tuple[Path, Path, list[str]]:
    """Write shop.csv and supplier.csv. Also return where each of the supplier's items belongs."""
    generator, kinds = random.Random(0), list(_KINDS)
    ours, truth = generator.choices(kinds, k=600), generator.choices(kinds, k=400)
    # The supplier files one item in ten somewhere else.
    theirs = [kind if generator.random() < 0.9 else generator.choice(kinds) for kind in truth]
    shop = ((f"s{n}", _title(generator, kind), kind) for n, kind in enumerate(ours))
    supplier = (
        (f"x{n}", _title(generator, kind), _KINDS[filed][0])
        for n, (kind, filed) in enumerate(zip(truth, theirs, strict=True))
    )
    return _write(folder / "shop.csv", shop), _write(folder / "supplier.csv", supplier), truth


def _write(path: Path, rows: Iterable[tuple[str, str, str]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text", "category"), *rows])
    return path


def _title(generator: random.Random, kind: str) -> str:
    pick = generator.choice
    noun = pick(_KINDS[kind][1].split() if generator.random() < 0.7 else _PUFFERY)
    if kind in ("Laptops", "Tablets"):
        inches, kilos = pick([11, 12.4, 13.3, 14, 15.6]), generator.uniform(0.6, 2.2)
        values = [f"{pick([4, 8, 16, 32])}GB RAM", pick(["256GB", "0.5 TB", "1TB"]) + " SSD"]
    elif kind in ("Monitors", "Televisions"):
        inches, kilos = pick([24, 27, 32, 43]), generator.uniform(3, 12)
        values = [pick(["1920x1080", "3840x2160"]), f"{pick([60, 120, 144])}Hz"]
    else:
        inches, kilos = 0, generator.uniform(0.1, 0.5)
        values = [pick(["5V~20V", "5V", "9V"]), f"{pick([18, 30, 65, 100])} W"]
    if inches:
        values.append(pick([f'{inches}"', f"{inches} inch", f"{inches * 2.54:.1f} cm"]))
    values.append(pick([f"{kilos:.1f} kg", f"{kilos / 0.4536:.1f} lbs"]))
    return ", ".join([f"{pick(_BRANDS)} {noun}", *values])
