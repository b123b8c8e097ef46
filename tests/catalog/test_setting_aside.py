"""Items that fit nowhere in the master, and items that it already has."""

import csv
import random
from pathlib import Path

import pytest
from samples import write_csv

from hideleaf import catalog

TINY = [
    {"id": "m1", "text": "Logitech wireless mouse M185, black", "category": "Mice", "stock": "1"},
    {"id": "m2", "text": "Optical gaming mouse with cable", "category": "Mice", "stock": "2"},
    {"id": "k1", "text": "Mechanical keyboard, backlit", "category": "Keyboards", "stock": "3"},
    {"id": "k2", "text": "Wireless keyboard K380X, white", "category": "Keyboards", "stock": "4"},
]
SUPPLIER = [
    {"id": "hose", "text": "Garden hose 15 m with nozzle", "category": "Garden", "stock": "5"},
    {"id": "twin", "text": "MECHANICAL  KEYBOARD (backlit)", "category": "Input", "stock": "6"},
    {"id": "new", "text": "Ergonomic wireless mouse", "category": "Input", "stock": "7"},
]


def column(result, name):
    return result.table[name].to_pylist()


@pytest.mark.parametrize("method", ["svm", "nb", "enb"])
def test_a_garden_hose_is_no_mouse(method):
    result = catalog.merge(TINY, SUPPLIER, method=method, review=3)
    assert column(result, "fits_nowhere") == [True, False, False]
    assert column(result, "duplicate_of") == [None, "k1", None]
    assert column(result, "confidence")[:2] == [0, 1]
    assert column(result, "category")[1:] == ["Keyboards", "Mice"]
    assert {f.incoming: f.fits_nowhere for f in result.summary} == {"Garden": 1, "Input": 0}
    assert [item.id for item in result.review] == ["hose", "new"]


def test_the_merged_catalogue(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"ours": TINY, "theirs": SUPPLIER}.items():
        write_csv(tmp_path / f"{name}.csv", rows)

    def added(incoming, *flags):
        run = cli(
            "catalog", "merge", "ours.csv", incoming, "-o", "o.csv", "--merged", "m.csv", *flags
        )
        with Path("m.csv").open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        assert rows[:4] == TINY
        return run.out, [(row["id"], bool(row["category"]), row["stock"]) for row in rows[4:]]

    out, rows = added("theirs.csv")
    assert rows == [("hose", False, "5"), ("new", True, "7")]
    assert "1 item(s) fit nowhere" in out and "1 item(s) are in the master already" in out
    everything = [("hose", True, "5"), ("twin", True, "6"), ("new", True, "7")]
    assert added("theirs.csv", "--keep-all")[1] == everything
    assert added("ours.csv")[1] == []


def test_a_label_overrides_both_marks():
    labels = [{"id": "hose", "category": "Mice"}, {"id": "twin", "category": "Mice"}]
    result = catalog.merge(TINY, SUPPLIER, labels=labels)
    assert (result.fits_nowhere, result.duplicates, set(column(result, "category"))) == (
        0,
        0,
        {"Mice"},
    )


def titles(topics, count, seed):
    """A title has three words of its topic, two that any title may have, and a model number."""
    generator, rows = random.Random(seed), []

    def vocabulary(name):
        return ["".join(random.Random(f"{name} {n}").choices("abcdefghij", k=5)) for n in range(20)]

    words = {name: vocabulary(name) for name in [*topics, "any"]}
    for number in range(count):
        topic = topics[number % len(topics)]
        chosen = generator.sample(words[topic], 3) + generator.sample(words["any"], 2)
        rows.append({"text": f"{' '.join(chosen)} x{seed}{number}", "category": topic})
    return rows


@pytest.mark.parametrize("with_categories", [True, False])
def test_another_department_is_set_aside_until_some_of_it_is_labelled(with_categories):
    master, rows = titles("ABCDE", 400, 1), titles("ABCDE", 200, 2) + titles("Z", 50, 3)
    incoming = rows if with_categories else [{"text": row["text"]} for row in rows]
    aside = column(catalog.merge(master, incoming), "fits_nowhere")
    assert sum(aside[:200]) < 10 and sum(aside[200:]) >= 40
    labels = [{"id": n, "category": "New"} for n in range(201, 213)]
    assert catalog.merge(master, incoming, labels=labels).fits_nowhere < 5


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("Wi-Fi stick, 16GB.", "wifi  Stick (16 GB)", True),
        ("Café ｍｕｇ", "CAFÉ MUG", True),
        ("Epson T0711 ink cartridge, black", "Black ink cartridge: Epson T-0711 original", True),
        ("Mouse M325X wireless, red", "Mouse M325X wireless, black", False),
        ("Dell Latitude D6200 battery", "Battery for Dell Latitude D6200", False),
        ("Epson T0711 ink cartridge", "Epson T0711 ink cartridge, 2", False),
        ("Cable 1000mm usb black", "Cable 1000mm usb black braided", False),
        ("USB to HDMI", "HDMI to USB", False),
        ("Hose 1.5 m", "Hose 15 m", False),
        ("Bolt 1 25", "Bolt 12 5", False),
        ("Freezer -18°C", "Freezer 18°C", False),
        ('Pipe 5"', "Pipe 5'", False),
        ("Learn C++", "Learn C", False),
        ("", " ", False),
    ],
)
def test_what_counts_as_the_same_item(ours, theirs, same):
    master = [*TINY, {"id": "it", "text": ours, "category": "Mice", "stock": ""}]
    result = catalog.merge(master, [{"id": "x", "text": theirs}], method="nb")
    assert column(result, "duplicate_of") == ["it" if same else None]


def test_variants_with_one_text_are_paired_one_to_one():
    shirts = [{"id": size, "text": "Shirt", "category": "Shirts", "stock": ""} for size in "SMLX"]
    result = catalog.merge(TINY + shirts[:2], shirts[::-1])
    assert column(result, "duplicate_of") == [None, None, "M", "S"]
