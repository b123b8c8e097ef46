from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hideleaf.catalog._extract import extract
from hideleaf.catalog._units import _LISTED, DIMENSIONS


def read(text, decimal=None):
    return [(n.value, DIMENSIONS[n.dimension]) for n in extract(text, decimal).numbers]


@pytest.mark.parametrize(
    ("spellings", "value", "dimension"),
    [
        (["6798.32", "6798.320", "6,798.32", "6.798,32", "6 798,32", "6'798.32"], 6798.32, "none"),
        (["2 lb", "2lbs", "2 pounds", "2-LB", "32 oz"], 907.18474, "mass"),
        (["3m", "3 meters", "3 metres", "300cm", "３ｍ", "长度3m的"], 3, "length"),
        (["0.5 TB", "500 GB", "500gb", ".5TB", "SSD-500GB", "500 gigabytes"], 5e11, "data"),
        (["100 Ohm", "100Ω", "100\u2126", "100R", "0.1 kohms", "0k1"], 100, "resistance"),
        (["4k7", "4K7", "4.7kΩ", "4,7 kOhm", "4.7k ohm"], 4700, "resistance"),
        (["1MΩ", "1 MOhm", "1 Mohm", "1M0"], 1e6, "resistance"),
        (["1mΩ", "1 mOhm", "1 milliohm"], 1e-3, "resistance"),
        (["100nF", "0.1uF", "0.1µF", "100NF", "0u1"], 1e-7, "capacitance"),
        (['15.6"', "15,6 Zoll", "15.6''", "15.6”", "15.6-inch", "15.6 in"], 0.39624, "length"),
        (['1 1/2"', '1-1/2"', "1½ inches"], 0.0381, "length"),
        (["1,299.00", "1,299", "1.299,00", "1.299e3", "1.299k"], 1299, "none"),
        (["$1,299", "1299 USD"], 1299, "dollars"),
        (["-40°C", "−40 ℃", "-40°F", "(-40°C)"], -40, "temperature"),
        (["0", "0.0", "-0", "0,00"], 0, "none"),
        (["1/10W", "0.1W", "100mW", "1/10 watt"], 0.1, "power"),
        (["7.2K RPM", "7200rpm", "7,200 RPM", "7.2krpm"], 7200, "rotation"),
        (["100n", "0.1µ", "1e-7"], 1e-7, "none"),
        (["100N", "100 newtons", "0.1kN"], 100, "force"),
        (["5%", "±5%", "+/-5%"], 5, "ratio"),
    ],
)
def test_spellings_of_one_quantity_are_exactly_equal(spellings, value, dimension):
    assert [read(text) for text in spellings] == [[(value, dimension)]] * len(spellings)


def test_every_unit_in_the_table_is_read_after_a_number():
    unread = [s for s, _ in _LISTED if [n.text for n in extract(f"7{s}").numbers] != [f"7{s}"]]
    assert unread == []


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1920x1080", [1920, 1080]),
        ("10 x 20cm", [0.1, 0.2]),
        ("2x8GB", [2, 8e9]),
        ("16GB/512GB", [16e9, 512e9]),
        ("5V/-12V", [5, -12]),
        ("10,20,30", [10, 20, 30]),
        ("20 60 -3", [20, 60, -3]),
        ("5 in stock, 12pcs.", [5, 12]),
        ("Windows 10 - 16GB", [10, 16e9]),
    ],
)
def test_neighbours_stay_apart(text, values):
    numbers = extract(text).numbers
    assert [n.value for n in numbers] == [n.far for n in numbers] == values


@pytest.mark.parametrize("text", ["5V~40V", "5-40V", "5 to 40 volts", "5V - 40V", "5000mV–40V"])
def test_ranges(text):
    assert [(n.value, n.far) for n in extract(text).numbers] == [(5, 40), (40, 5)]


@pytest.mark.parametrize(
    "text", ["i5-7200U", "0603", "1N4148", "507127-B21", "2024-12-25", "v1.2.3", "087547356623"]
)
def test_identifiers_hold_no_quantity(text):
    extracted = extract(text)
    assert (extracted.numbers, extracted.words) == ([], [text.lower()])


def test_the_decimal_mark_settles_only_what_is_ambiguous():
    assert [v for v, _ in read("1,299; 1.299; 1.5; 1,5")] == [1299, 1.299, 1.5, 1.5]
    assert [v for v, _ in read("1,299; 1.299; 1.5; 1,5", ",")] == [1.299, 1299, 1.5, 1.5]


@pytest.mark.parametrize(
    "text",
    [
        "Laptop 8GB RAM 16GB SSD 1.4kg",
        "Laptop RAM 8GB SSD 16GB black",
        "RAM: 8GB SSD: 16GB",
        "8GB of RAM and a 16GB SSD",
        "8GB RAM, SSD 16GB",
    ],
)
def test_a_word_describes_one_number(text):
    first, second, *_ = extract(text).hints
    assert ("ram" in first, "ssd" in first, "ram" in second, "ssd" in second) == (1, 0, 0, 1)


def test_two_names_between_two_numbers_are_shared_out():
    assert extract("rtx 3060 16gb ram price <1200").hints == [("rtx",), ("ram",), ("price",)]


@given(
    st.decimals("0.01", "999999", places=2),
    st.sampled_from(["{:f}", "{:f}00", "{:,f}"]),
    st.sampled_from(["", " "]),
    st.sampled_from([("kg", 1000), ("mV", "0.001"), ("lbs", "453.59237"), ("TB", 10**12)]),
    st.sampled_from(["{}", "({})", "size: {}.", "a/{}/b", "i5-7200U {}, 0603"]),
)
def test_a_quantity_is_read_exactly_wherever_it_stands(amount, spelling, space, unit, place):
    (number,) = extract(place.format(spelling.format(amount) + space + unit[0])).numbers
    assert number.value == float(amount * Decimal(unit[1]))


@given(st.text("0123456789 .,-+/~xkMeV$\"'Ω½٣toinR:<", max_size=25) | st.text(max_size=25))
def test_any_text_is_read(text):
    extracted = extract(text)
    assert len(extracted.hints) == len(extracted.numbers)
    assert all(abs(number.value) < 1e200 for number in extracted.numbers)
