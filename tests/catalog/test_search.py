import hashlib
import json
import shutil
from pathlib import Path

import pytest

from hideleaf import HideleafError, StoredFileError, TableError, catalog
from hideleaf.spec.headers import write_header

FROZEN = Path(__file__).parents[1] / "frozen" / "catalog-1"


@pytest.fixture(scope="module", params=["fresh", "catalog-1", "catalog-2"])
def shop_index(request, tmp_path_factory):
    path = FROZEN.with_name(request.param) / "shop.index"
    if request.param == "fresh":
        path = tmp_path_factory.mktemp("index") / "shop #1?.index"
        catalog.index(FROZEN / "documents.csv", output=path)
    return path


def ids(index, query, **options):
    return [hit.id for hit in catalog.search(index, query, **options).hits]


def index_of(tmp_path, rows, **options):
    catalog.index(rows, output=tmp_path / "index", **options)
    return tmp_path / "index"


def test_the_example_in_the_paper(tmp_path):
    index = index_of(tmp_path, [{"text": "10 25 75"}])
    (hit,) = catalog.search(index, "20 60").hits
    assert [(m.query, m.found, m.cost) for m in hit.matches] == [
        ("20", "25", 0.25),
        ("60", "75", 0.25),
    ]
    assert hit.distance == 0.5
    assert catalog.search(index, "20 60", p=2).hits[0].distance == pytest.approx(0.125**0.5)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("thinkpad 16gb ram 1.4 kg", "t1"),
        ("16gb ssd", "t2"),
        ("0.5TB 15.6in", "z1"),
        ("16k", "r2"),
        ("4700", "r3"),
        ("4.7 kohm", "r3"),
        ("12V 4000mA", "v1"),
        ("-40°C", "v1"),
        ("0", "v2"),
        ("7200", "t1"),
        ("gift cards", "n1"),
    ],
)
def test_an_exact_answer_comes_first(shop_index, query, first):
    best = catalog.search(shop_index, query).hits[0]
    assert (best.id, best.distance) == (first, 0)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("<2kg", "t1 t2"),
        ("<=2kg", "t1 t2 z1"),
        ("under 1.5 kg", "t1"),
        (">1.5kg <2kg", "t2"),
        ("between 1.5 and 2 kg", "t2 z1"),
        (">=50V", "r1 r2 r3"),
        (">50V 0603", "r1"),
        ("3-5A", "v1"),
        (">1000V", ""),
        ("i5-7200u", "t1"),
        ("7200U", "t1"),
        ("0603 16k", "r1 r3"),
        ("resistor", "r1 r2 r3"),
        ("gift 5V", "n1"),
        ("zeppelin", ""),
    ],
)
def test_conditions_and_keywords_filter(shop_index, query, expected):
    assert sorted(ids(shop_index, query)) == expected.split()


def test_a_number_under_another_name_ranks_below_a_near_one(shop_index):
    assert ids(shop_index, "16gb memory") == ["t1", "z1", "t2"]
    assert catalog.search(shop_index, "16gb memory").hits[2].matches[0].found == "8GB ram"


def test_what_cannot_be_answered_is_said(shop_index):
    result = catalog.search(shop_index, "zeppelin 1.4kg 60Hz", k=1)
    assert result.ignored == ["zeppelin"]
    assert [match.found for match in result.hits[0].matches] == ["1.4 kg", None]


@pytest.mark.parametrize(
    "query", ['gift" OR "q', "gift NEAR card*", "(gift) ^card:", "gift\0\ud800"]
)
def test_a_query_is_never_keyword_syntax(shop_index, query):
    assert ids(shop_index, query) == ["n1"]


def test_keywords_that_many_documents_hold(tmp_path):
    rows = [{"id": n, "text": f"{'even' if n % 2 == 0 else 'odd'}, {n}mm"} for n in range(5000)]
    with catalog.Index(index_of(tmp_path, rows)) as index:
        assert ids(index, "odd 100.2mm", k=3) == ["101", "99", "103"]
        assert len(ids(index, "odd 5V")) == 10
    with pytest.raises(HideleafError, match="closed"):
        index.search("5")


def test_table_rows_are_searched_by_column_name_and_unit(tmp_path):
    rows = [
        {"Make": "Audi", "Weight (kg)": 1200, "price": 900, "doors": 4},
        {"Make": "Fiat", "Weight (kg)": 900, "price": 1200, "doors": None},
    ]
    index = index_of(tmp_path, rows)
    assert ids(index, "price 900") == ["1", "2"]
    assert ids(index, "0.9 tonnes") == ["2", "1"]
    assert ids(index, "price <1000") == ["1"]
    (hit,) = catalog.search(index, "fiat 1200").hits
    assert hit.text == "Make: Fiat; Weight (kg): 900; price: 1200"
    assert hit.matches[0].found == "price: 1200"


@pytest.mark.parametrize(
    "query",
    ["Na 13 Mg 4 K 2", "k=2, mg: 4", "ram_gb 16 Mg 4", "16GB ram, na 13", "make b K under 3"],
)
def test_column_names_that_look_like_units(tmp_path, query):
    rows = {"Na": [4, 13], "Mg": [2, 4], "K": [13, 2], "ram_gb": [8, 16], "make": ["a", "b"]}
    best = catalog.search(index_of(tmp_path, rows), query).hits[0]
    assert (best.id, best.distance) == ("2", 0)
    assert all(match.found for match in best.matches)


@pytest.mark.parametrize(
    "query", ["120 hp", "horsepower 120", "year 2019", "model year 2019", "5%"]
)
def test_a_column_named_after_its_unit(tmp_path, query):
    rows = {"Horsepower": [2019, 120], "model_year": [120, 2019], "Discount %": [9, 5]}
    result = catalog.search(index_of(tmp_path, rows), query)
    assert (result.hits[0].id, result.hits[0].distance, result.ignored) == ("2", 0, [])


def test_shorthand_as_the_trades_write_it(tmp_path):
    texts = ["22 N", "22pF", "4.7uH", "100nF", "2U 720p", '18"W x 24"D', '24"W x 18"D']
    index = index_of(tmp_path, {"text": texts})
    queries = ["22p", "4,7u", "100n", "2u", "720p", '24" deep', '18"D']
    best = [catalog.search(index, query).hits[0] for query in queries]
    assert [(hit.id, hit.distance) for hit in best] == [(id, 0) for id in "2345567"]


def test_words_inside_a_cell_describe_its_numbers(tmp_path):
    index = index_of(tmp_path, {"Title": ["8GB RAM 16GB SSD", "16GB RAM 8GB SSD"]})
    best, other = catalog.search(index, "16gb memory").hits
    assert (best.id, best.matches[0].found, other.distance) == ("2", "Title: 16GB ram", 0.5)


def test_columns_left_out_are_counted(tmp_path, caplog):
    index_of(tmp_path, [{"id": 1, "text": "5V", "category": "a", "price": 3}])
    assert "1 other column(s) are not indexed" in caplog.text


def test_adding_gives_the_same_as_indexing_at_once(tmp_path):
    rows = [{"id": f"d{n}", "text": f"part {n % 7}V {n * 3}mA"} for n in range(60)]
    catalog.index(rows, output=tmp_path / "whole")
    index_of(tmp_path, rows[:25])
    result = catalog.index(rows[25:], output=tmp_path / "index", add=True)
    assert (result.added, result.documents, result.numbers) == (35, 60, 120)
    for query in ["3V 100mA", "part 90", ">5V"]:
        assert catalog.search(tmp_path / "index", query) == catalog.search(
            tmp_path / "whole", query
        )


def test_a_repeated_id_is_refused_and_the_index_is_kept(tmp_path):
    index = Path(shutil.copy(FROZEN / "shop.index", tmp_path))
    rows = [{"id": "new", "text": "9V"}, {"id": "t1", "text": "secret"}, {"id": "", "text": "x"}]
    with pytest.raises(TableError, match=r"row 2.*already has"):
        catalog.index(rows, output=index, add=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        (FROZEN / "shop.index").read_bytes()
    ]
    result = catalog.index(rows, output=index, add=True, skip_bad_rows=True)
    assert (result.added, result.skipped, ids(index, "9V 9V")[0]) == (1, 2, "v1")


def test_an_index_with_no_numbers(tmp_path):
    index = index_of(tmp_path, [{"text": "only words"}])
    assert (ids(index, "5"), ids(index, "words")) == ([], ["1"])


def split(content):
    body = len(content) - 16 - int.from_bytes(content[-16:-8], "little")
    return bytearray(content[:body]), json.loads(content[body:-16])


def resealed(body, header, version=1):
    facts = {key: header[key] for key in header.keys() - {"kind", "format", "digest"}}
    facts["sha256"] = hashlib.sha256(body).hexdigest()
    text = write_header(header["kind"], version, facts).encode()
    return body + text + len(text).to_bytes(8, "little") + b"hideleaf"


def test_a_cut_altered_or_newer_index_is_refused(tmp_path):
    content, path = (FROZEN / "shop.index").read_bytes(), tmp_path / "index"
    spoiled = [content[:length] for length in (0, 80, 5000, len(content) - 1)]
    for place in [*range(0, len(content), 997), *range(len(content) - 16, len(content))]:
        spoiled.append(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
    body, header = split(content)
    body[header["arrays"]["bare/documents"][0] + 3] = 0x7F
    for bad in [*spoiled, resealed(body, header)]:
        path.write_bytes(bad)
        with pytest.raises(StoredFileError, match="altered"):
            catalog.search(path, "5")
    path.write_bytes(resealed(*split(content), version=3))
    with pytest.raises(StoredFileError, match="newer hideleaf"):
        catalog.search(path, "5")


def test_the_commands(cli, tmp_path):
    index = tmp_path / "shop.index"
    made = cli("catalog", "index", FROZEN / "documents.csv", "-o", index, "--json").json
    assert (made["documents"], made["without_numbers"]) == (9, 1)
    (hit,) = cli("catalog", "search", index, "-40°C", "4A", "-k", 1, "--json").json["hits"]
    assert list(hit) == ["id", "text", "distance", "matches", "unmatched"]
    assert "12V → 5V~40V" in cli("catalog", "search", index, "12V").out
    for arguments, cause in [
        (["?"], "no number and no word"),
        (["5", "-k", 0], "-k must"),
        (["5", "--p", "nan"], "--p must"),
        (["5 " * 40], "limit of 32"),
    ]:
        assert cause in cli("catalog", "search", index, *arguments, status=2).err
    missing = cli(
        "catalog", "index", FROZEN / "documents.csv", "--add", "-o", tmp_path / "x", status=2
    )
    assert "no index" in missing.err
