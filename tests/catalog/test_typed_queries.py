"""Queries as people type them: missing words, `or`, `not`, orders, and codes."""

import shutil
from pathlib import Path

import pytest

from hideleaf import HideleafError, catalog

FROZEN = Path(__file__).parents[1] / "frozen"
SHOP = {
    "msi": ("MSI Katana Gaming 16GB RAM/1TB SSD/RTX 4060 2.3 kg", 1249),
    "tuf": ("ASUS TUF Gaming 16GB/2TB/RTX 4060 2.2 kg", 1349),
    "rog": ("ASUS ROG Gaming 32GB RAM/512GB SSD/RTX 4070 2.5 kg", 2100),
    "g5": ("Gigabyte G5 8GB RAM/512GB SSD/RTX 4060 2.1 kg", 1086),
    "nitro": ("Acer Nitro Gaming Laptop 8GB RAM/256GB SSD/RTX 4050 2.4 kg", 900),
    "hp": ("HP Laptop 10UG-055XPT 4GB RAM/128GB SSD 1.4 kg", 400),
    "fridge": ("Fridge, no frost, -18°C", 500),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("typed") / "index"
    rows = [{"id": id, "text": text, "price_eur": price} for id, (text, price) in SHOP.items()]
    catalog.index(rows, output=path, columns="price_eur")
    with catalog.Index(path) as index:
        yield index


def ids(index, query, k=10):
    return [hit.id for hit in catalog.search(index, query, k=k).hits]


def test_hits_that_lack_a_word_are_ranked_and_say_which(shop):
    result = shop.search("gaming laptop rtx 4060 under 1500 euros", k=3)
    assert {hit.id: hit.unmatched for hit in result.hits} == {
        "msi": ["laptop"],
        "tuf": ["laptop"],
        "g5": ["gaming", "laptop"],
    }
    assert (result.hits[-1].id, result.keywords) == ("g5", ["rtx"])
    assert ids(shop, "asus rog fridge")[0] == "rog"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("msi or acer", "msi nitro"),
        ("msi, hp, or acer", "hp msi nitro"),
        ("(msi OR asus) <1300 euros", "msi"),
        ("msi or zeppelin", "msi"),
        ("gaming -msi", "nitro rog tuf"),
        ("gaming not msi or acer", "rog tuf"),
        ("gaming without asus", "msi nitro"),
        ('asus -"tuf gaming"', "rog"),
        ("asus not 32gb", "tuf"),
        ("asus -32gb", "tuf"),
        ("asus not over 2.3kg", "tuf"),
        ("-gaming -hp", "fridge g5"),
        ("no frost", "fridge"),
        ("-18°C", "fridge"),
        ("2.4 kg or more", "nitro rog"),
        ("cheaper than 600", "fridge hp"),
    ],
)
def test_or_and_not(shop, query, expected):
    assert sorted(ids(shop, query)) == expected.split()


def test_alternatives_share_their_unit_and_words_and_take_turns(shop):
    assert sorted(ids(shop, "4 or 32gb ram", 2)) == ["hp", "rog"]
    assert sorted(ids(shop, "rtx 4050 or 4070", 2)) == ["nitro", "rog"]
    assert "nitro" in ids(shop, "asus or acer <3kg", 2)
    with pytest.raises(HideleafError, match="limit of 64"):
        shop.search("asus or acer " * 7)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cheapest", "hp fridge nitro"),
        ("cheapest rtx 4060", "g5 msi tuf"),
        ("cheapest 16gb ram", "msi tuf"),
        ("most expensive gaming -rog", "tuf msi nitro"),
        ("lightest", "hp g5 tuf"),
        ("most ram", "rog"),
        ("asus sorted by weight descending", "rog tuf"),
        ("cheapest msi or acer", "nitro msi"),
    ],
)
def test_orders(shop, query, expected):
    assert ids(shop, query, len(expected.split())) == expected.split()


def test_an_order_that_the_index_cannot_give_is_reported(shop):
    result = shop.search("widest asus")
    assert (result.order, result.ignored) == (None, ["widest"])


def test_codes_and_stray_numbers_are_not_quantities(tmp_path):
    texts = ["1uF 50V X5R 0603", "820nF 50V X7R 0603", "5Ω 0603", "Paper 8 1/2 x 11, 1333 sheets"]
    catalog.index({"text": [*texts, "8GB DDR3 1333MHz"]}, output=tmp_path / "index")
    (hit,) = catalog.search(tmp_path / "index", "1uF 50V X7R 0603").hits
    assert (hit.id, [match.query for match in hit.matches]) == ("2", ["1uF", "50V"])
    assert ids(tmp_path / "index", "8gb") == ids(tmp_path / "index", "8gb 1333") == ["5"]


def test_the_command_takes_a_minus_and_says_what_it_did(cli, tmp_path):
    index = tmp_path / "index"
    catalog.index({"text": [text for text, _ in SHOP.values()]}, output=index)
    out = cli("catalog", "search", index, "lightest", "gaming", "fridge", "-msi", "-k", 1).out
    assert "Left out: msi." in out and "not matched: fridge" in out and "lightest → 2.2 kg" in out


@pytest.mark.parametrize("name", ["catalog-1/shop.index", "release-0.1.0/catalog/units.index"])
def test_an_older_index_is_upgraded_whole(name, tmp_path, caplog):
    old, new, fresh = Path(shutil.copy(FROZEN / name, tmp_path)), tmp_path / "new", tmp_path / "f"
    made = catalog.index((FROZEN / name).with_name("documents.csv"), output=fresh)
    upgraded = catalog.index(old, output=new)
    assert (upgraded.documents, upgraded.numbers) == (made.documents, made.numbers)
    for query in ["-zeppelin", "regulators 5V", "running shoes", "16gb ram 1.4 kg", "0603"]:
        expected = catalog.search(fresh, query, k=200)
        assert catalog.search(old, query, k=200) == catalog.search(new, query, k=200) == expected
    assert "older format" in caplog.text
    assert old.read_bytes() == (FROZEN / name).read_bytes()


def test_an_older_index_too_large_to_read_afresh_is_searched_as_it_is(monkeypatch, caplog):
    monkeypatch.setattr("hideleaf.catalog._index.MAX_UPGRADED_BYTES", 0)
    assert ids(FROZEN / "catalog-1/shop.index", "heaviest thinkpad") == ["t2", "t1"]
    assert "misreads some codes" in caplog.text
