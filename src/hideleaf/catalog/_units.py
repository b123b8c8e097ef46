"""The table of units, and every spelling of each."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

# An index stores positions in this list, so a new dimension goes at its end.
DIMENSIONS = (
    "none", "code", "length", "mass", "volume", "area", "time", "temperature", "data", "data rate",
    "frequency", "voltage", "current", "power", "resistance", "capacitance", "inductance", "charge",
    "energy", "force", "torque", "pressure", "speed", "rotation", "ratio", "drift", "level",
    "luminous flux", "luminous intensity", "pixels", "resolution", "angle", "apparent power",
    "dollars", "euros", "pounds sterling", "yen", "rupees",
)  # fmt: skip
NONE, CODE = 0, 1
"""A number with no unit; and digits inside an identifier, which match exactly or not at all."""
LENGTH, DATA, FORCE = map(DIMENSIONS.index, ("length", "data", "force"))

_PREFIXES = {
    "p": ("pico", -12), "n": ("nano", -9), "u": ("micro", -6), "m": ("milli", -3),
    "c": ("centi", -2), "d": ("deci", -1), "h": ("hecto", 2), "k": ("kilo", 3), "M": ("mega", 6),
    "G": ("giga", 9), "T": ("tera", 12), "P": ("peta", 15),
}  # fmt: skip

# Dimension, size in the dimension's base unit, prefixes, symbols, and names (which take a plural).
# Letter case counts only between spellings that both appear; otherwise the first one here wins.
_TABLE = [
    ("length", "1", "numck", "m", "meter metre"),
    ("length", "0.0254", "", "in \" '' inches", "inch zoll pulgada pouce"),
    ("length", "0.3048", "", "ft ' foot feet", ""),
    ("length", "0.9144", "", "yd yds", "yard"),
    ("length", "1609.344", "", "", "mile"),
    ("mass", "1", "umk", "g", "gram gramme gramm"),
    ("mass", "1000", "", "kgs", "kilo"),
    ("mass", "1000000", "", "", "tonne"),
    ("mass", "453.59237", "", "lb lbs", "pound"),
    ("mass", "28.349523125", "", "oz", "ounce"),
    ("mass", "0.2", "", "", "carat"),
    ("volume", "1", "umcd", "l", "liter litre"),
    ("volume", "0.001", "", "cc cm3", ""),
    ("volume", "1000", "", "m3", ""),
    ("volume", "3.785411784", "", "gal", "gallon"),
    ("volume", "0.946352946", "", "qt", "quart"),
    ("volume", "0.473176473", "", "", "pint"),
    ("volume", "0.0295735295625", "", "floz fl_oz fl._oz fl.oz", "fluid_ounce"),
    ("volume", "28.316846592", "", "ft3 cu_ft cu._ft cubic_feet", ""),
    ("area", "1", "", "m2 sqm", "square_meter square_metre"),
    ("area", "0.0001", "", "cm2", ""),
    ("area", "0.000001", "", "mm2", ""),
    ("area", "0.09290304", "", "ft2 sqft sq_ft sq._ft square_feet", ""),
    ("time", "1", "num", "s", "sec second"),
    ("time", "60", "", "mins", "minute"),
    ("time", "3600", "", "h", "hr hour"),
    ("time", "86400", "", "", "day"),
    ("time", "604800", "", "", "week"),
    ("time", "2629800", "", "", "month"),
    ("time", "31557600", "", "", "yr year"),
    ("temperature", "1", "", "°C °_C C degC celsius degrees_C degrees_celsius", ""),
    ("temperature", "5/9", "", "°F °_F degF fahrenheit degrees_F degrees_fahrenheit", ""),
    ("data", "1", "kMGTP", "B", "byte"),
    ("data", "1024", "", "KiB", ""),
    ("data", "1048576", "", "MiB", ""),
    ("data", "1073741824", "", "GiB", ""),
    ("data", "1099511627776", "", "TiB", ""),
    ("data", "1/8", "kMGT", "bit bits", "bit"),
    ("data rate", "1", "kMGT", "bps b/s bit/s", ""),
    ("data rate", "8", "kMGT", "B/s", ""),
    ("frequency", "1", "kMGT", "Hz hertz", ""),
    ("voltage", "1", "umk", "V VDC VAC", "volt"),
    ("current", "1", "pnumk", "A", "amp ampere"),
    ("power", "1", "umkMG", "W", "watt"),
    ("power", "745.69987158", "", "hp horsepower", ""),
    ("resistance", "1", "umkMG", "Ω Ohm Ohms _Ohm _Ohms", "ohm"),
    ("capacitance", "1", "pnum", "F", "farad"),
    ("inductance", "1", "num", "H henry henries", "henry"),
    ("charge", "1", "m", "Ah", ""),
    ("charge", "1/3600", "pnu", "C", "coulomb"),
    ("energy", "1", "mkM", "Wh Whr", ""),
    ("energy", "1/3600", "mkM", "J", "joule"),
    ("energy", "4184/3600", "", "kcal", ""),
    ("energy", "0.29307107", "", "BTU", ""),
    ("force", "1", "k", "N", "newton"),
    ("torque", "1", "", "Nm N·m", ""),
    ("pressure", "1", "hkMG", "Pa", "pascal"),
    ("pressure", "100000", "m", "bar", ""),
    ("pressure", "6894.757293", "", "psi", ""),
    ("speed", "1", "", "km/h kph", ""),
    ("speed", "3.6", "", "m/s", ""),
    ("speed", "1.609344", "", "mph", ""),
    ("rotation", "1", "k", "rpm _rpm", ""),
    ("ratio", "1", "", "% percent", ""),
    ("ratio", "0.0001", "", "ppm", ""),
    ("drift", "1", "", "ppm/°C ppm/K", ""),
    ("level", "1", "", "dB dBA dBm dBi", "decibel"),
    ("luminous flux", "1", "", "lm", "lumen"),
    ("luminous intensity", "1", "m", "cd", "candela"),
    ("pixels", "1", "M", "px", "pixel"),
    ("pixels", "1000000", "", "MP", ""),
    ("resolution", "1", "", "dpi ppi", ""),
    ("angle", "1", "", "° deg", "degree"),
    ("apparent power", "1", "k", "VA", ""),
    ("dollars", "1", "", "$ USD", "dollar"),
    ("euros", "1", "", "€ EUR", "euro"),
    ("pounds sterling", "1", "", "£ GBP", ""),
    ("yen", "1", "", "¥ JPY yen", ""),
    ("rupees", "1", "", "₹ INR", "rupee"),
]


class Unit(NamedTuple):
    dimension: int
    size: Fraction
    prefixed: bool = False
    """Whether the unit is the base unit with a prefix, so that 4.7 kΩ is also the number 4700."""
    zero: int = 0
    """The offset: this unit's reading at the base unit's zero, such as 32 for °F."""


_OHMS = ("ohm", "ohms", "Ω")
NO_UNIT = Unit(NONE, Fraction(1))


def _spellings() -> Iterator[tuple[str, Unit]]:
    for name, size, prefixes, symbols, names in _TABLE:
        unit = Unit(DIMENSIONS.index(name), Fraction(size), zero=32 * symbols.startswith("°F"))
        words = [word + plural for word in names.split() for plural in ("", "s")]
        yield from ((spelling, unit) for spelling in symbols.split() + words if spelling[0] != "_")
        for prefix in prefixes:
            prefix_name, power = _PREFIXES[prefix]
            scaled = Unit(unit.dimension, unit.size * Fraction(10) ** power, unit.size == 1)
            letters = {"u": "uμ", "k": "kK"}.get(prefix, prefix)
            yield from ((letter + s, scaled) for letter in letters for s in symbols.split())
            yield from ((prefix_name + word, scaled) for word in words)
    yield "R", Unit(DIMENSIONS.index("resistance"), Fraction(1))
    for name, power in {"kil": 3, "kilo": 3, "meg": 6, "mega": 6, "gig": 9, "milli": -3}.items():
        ohms = Unit(DIMENSIONS.index("resistance"), Fraction(10) ** power, True)
        yield from ((name + gap + end, ohms) for gap in ("", "_", "-") for end in _OHMS)
    for letter, power in {"k": 3, "M": 6, "meg": 6, "μ": -6, "n": -9}.items():
        yield letter, Unit(NONE, Fraction(10) ** power, True)


_LISTED = [(spelling.replace("_", " "), unit) for spelling, unit in _spellings()][::-1]
_FOLDED = {spelling.lower(): unit for spelling, unit in _LISTED}
# A lone H is far more often hours than henries, and `16K` is `16k`.
_EXACT = {spelling: unit for spelling, unit in _LISTED if spelling != "H"}


def unit_named(spelling: str) -> Unit | None:
    if spelling.lower().startswith("m") and spelling.lower().lstrip("m ") in ("ω", "ohm", "ohms"):
        # Milliohms and megohms differ by the case of the first letter, whatever follows.
        return _EXACT[spelling[0] + "Ω"]
    return _EXACT.get(spelling) or _FOLDED.get(spelling.lower())


def _any_of(spellings: Iterable[str]) -> str:
    """Return a pattern shaped as a tree, which is many times as fast as a flat list of choices."""
    tree: dict[str, Any] = {}
    for spelling in spellings:
        node = tree
        for letter in spelling:
            node = node.setdefault(letter, {})
        node[""] = {}

    def pattern(node: dict[str, Any]) -> str:
        branches = [re.escape(letter) + pattern(rest) for letter, rest in node.items() if letter]
        return f"(?:{'|'.join(branches)}){'?' * ('' in node)}" if branches else ""

    return pattern(tree)


UNIT_PATTERN = f"(?i:{_any_of(_FOLDED)})"
