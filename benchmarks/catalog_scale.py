"""Index generated documents, and time searches beside a compiled exhaustive scan.

python benchmarks/catalog_scale.py FOLDER [--documents N] [--steps write index search merge]

The scan is the search's own scoring loop, run over every document; it too drops a document as
soon as it cannot make the top ten. A search's time includes parsing the query and fetching the
hits; the scan's does not. Every search must give the scan's distances.

The step `merge` stands alone: it files generated items in many categories, by each method.
"""

import argparse
import csv
import itertools
import random
import time
from pathlib import Path
from unittest import mock

from measuring import hideleaf

BRANDS = [f"{a}{b}" for a in ("Ar", "Bel", "Cor", "Dun", "El") for b in ("vo", "tek", "max", "ion")]
SERIES = [1, 1.2, 1.5, 1.8, 2.2, 2.7, 3.3, 3.9, 4.7, 5.6, 6.8, 8.2]


def item(generator):
    """Return a title and its values, each with a unit and words. Some values repeat a lot."""
    pick, spread = generator.choice, generator.lognormvariate
    kind = pick(["laptop", "resistor", "motor", "cabinet"])
    if kind == "laptop":
        values = [
            (pick([4, 8, 8, 16, 16, 32, 64]), "GB", " RAM"),
            (pick([128, 256, 512, 512, 1000, 2000]), "GB", " SSD"),
            (pick([13.3, 14, 15.6, 15.6, 16, 17.3]), '"', ""),
            (round(spread(0.5, 0.3), 2), " kg", ""),
            (round(spread(1, 0.2), 1), "GHz", ""),
            (generator.randint(35, 99), "Wh", " battery"),
        ]
    elif kind == "resistor":
        values = [
            (round(pick(SERIES) * pick([1, 10, 100]), 1), pick(["Ω", "kΩ"]), ""),
            (pick([25, 50, 75, 150, 200]), "V", ""),
            (pick([62.5, 100, 125, 250, 500]), "mW", ""),
            (pick([0.1, 1, 1, 5]), "%", ""),
        ]
    elif kind == "motor":
        values = [
            (pick([12, 24, 48, 230, 400]), "V", ""),
            (round(spread(1, 1), 2), "A", ""),
            (round(spread(6, 1)), " W", ""),
            (round(spread(8, 0.5), -1), " rpm", ""),
            (round(spread(2, 1), 1), " lbs", ""),
        ]
    else:
        values = [(round(spread(4.3, 0.5), 1), " cm", f" {w}") for w in ("wide", "high", "deep")]
        values.append((round(spread(3, 0.6), 1), " kg", ""))
    values.append((round(spread(5, 1.5), 2), " EUR", ""))
    return f"{pick(BRANDS)} {kind} {pick('ABCDEFG')}{generator.randint(100, 9999)}", values


def write(path, count):
    generator = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        for number in range(count):
            title, values = item(generator)
            text = ", ".join([title, *(f"{value:g}{unit}{words}" for value, unit, words in values)])
            writer.writerow([f"d{number}", text])


def query(generator, kind):
    title, values = item(generator)
    terms = []
    for value, unit, words in generator.sample(values, generator.choice([2, 3])):
        near = value * (1 + generator.choice([-1, 1]) * generator.uniform(0.01, 0.05))
        terms.append(f"{near:.4g}" + {"bare": "", "units": unit}.get(kind, unit + words))
    return " ".join([title.split()[0]] * (kind == "keyword") + terms)


def search(path, count):
    import numpy as np

    from hideleaf import catalog
    from hideleaf.catalog._ranking import Ranking

    started = time.perf_counter()
    index = catalog.Index(path)
    print(f"opening and checking the index: {time.perf_counter() - started:.2f} s")
    everything, generator, every_time = np.arange(len(index), dtype=np.uint32), random.Random(1), []

    def timed(text):
        started = time.perf_counter()
        result = index.search(text)
        return time.perf_counter() - started, result

    def scanned(text, result):
        visited = np.zeros((len(index) + 7) // 8, np.uint8)
        for word in result.keywords:
            visited |= ~index._keywords.postings(word).bits
        terms = index._parse(text).terms
        scan = Ranking(index._stored.numbers, terms, 10, 1.0, visited, len(terms) - 1)
        started = time.perf_counter()
        scan.offer(everything)
        seconds = time.perf_counter() - started
        with mock.patch("hideleaf.catalog._finding.walk", lambda r, _: r.offer(everything)):
            expected = index.search(text).hits
        assert [hit.distance for hit in result.hits] == [hit.distance for hit in expected], text
        return seconds

    def report(name, searches, scans):
        median, slow = 1000 * np.percentile(searches, [50, 99])
        scan = 1000 * np.median(scans)
        print(
            f"{name:12} median {median:.2f} ms, 99th {slow:.1f} ms; "
            f"scan {scan:.1f} ms; {scan / median:.0f}x"
        )

    for kind in ("bare", "units", "words", "keyword"):
        for _ in range(20):
            timed(query(generator, kind))
        texts = [query(generator, kind) for _ in range(count)]
        searches, results = zip(*map(timed, texts), strict=True)
        scans = list(map(scanned, texts[: count // 10], results))
        report(kind, searches, scans)
        every_time.append((searches, scans))
    report("all", *map(np.concatenate, zip(*every_time, strict=True)))


def write_catalogue(path, categories, items, seed):
    """An item has three words of its category, two of its department, and five of anything."""
    generator, words = random.Random(seed), range(30_000)
    common = list(itertools.accumulate(1 / (rank + 1) for rank in words))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "category"])
        for number in range(items):
            own = number % categories
            chosen = generator.choices(words, cum_weights=common, k=5)
            for topic, count in ((own, 3), (categories + own // 20, 2)):
                chosen += generator.sample(random.Random(topic).sample(words, 12), count)
            writer.writerow([" ".join(f"{word:x}w" for word in chosen), f"c{own}"])


def merge(folder, categories):
    master, incoming, filed = (folder / f"{name}.csv" for name in ("master", "incoming", "filed"))
    write_catalogue(master, categories, 10 * categories, seed=0)
    write_catalogue(incoming, categories, 4 * categories, seed=1)
    for method in ("svm", "enb"):
        run = hideleaf("catalog", "merge", master, incoming, "--method", method, "-o", filed)
        with filed.open(encoding="utf-8") as file:
            right = [
                row["category"] == f"c{number % categories}"
                for number, row in enumerate(csv.DictReader(file))
            ]
        print(
            f"{method}, {categories:,} categories: {run.seconds:.0f} s, peak"
            f" {run.megabytes:.0f} MB, {sum(right) / len(right):.1%} right"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=500, help="of each kind")
    parser.add_argument("--categories", type=int, default=5000)
    parser.add_argument("--steps", nargs="+", default=["write", "index", "search"])
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    documents, index = options.folder / "documents.csv", options.folder / "documents.index"
    if "write" in options.steps:
        write(documents, options.documents)
    if "index" in options.steps:
        run = hideleaf("catalog", "index", documents, "-o", index)
        print(
            f"indexing {run.result['documents']:,} documents, {run.result['numbers']:,} numbers:"
            f" {run.seconds:.0f} s, peak {run.megabytes:.0f} MB,"
            f" file {index.stat().st_size / 1e6:.0f} MB"
        )
    if "search" in options.steps:
        search(index, options.queries)
    if "merge" in options.steps:
        merge(options.folder, options.categories)


if __name__ == "__main__":
    main()
