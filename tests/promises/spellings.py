"""Cells and units in the spellings that stored tokens and indexes depend on."""

MISSING = ["", "-", "--", "\u2013", "\u2014", ".", "?", "NA", "N/A", "#N/A", "NaN", "null", "None"]
MISSING += ["\\N", "NaT", "nil"]
# Each word break, and the characters on both sides of each run of them.
_MARKS = [*range(0x81), *range(0xA0, 0xC1), *range(0x200F, 0x2029), *range(0x3000, 0x3004)]
_MONTHS = "January February March April May June July August September October November December"

CELLS = {
    "text": [*MISSING, "Straße", "ＡＢ ﬁ", " a \t b\u00a0c ", "+5.0", "-5.0", "5.00", "1,234"],
    "digits": ["1,234", "1.234", "1 234", "1'234", "1\u2019234", "12,34,567", "0,123", "1,23"],
    "words": ["?!", *(" ".join(f"a{c}{chr(c)}b{c}" for c in _MARKS[at::8]) for at in range(8))],
    "number": [
        *MISSING,
        *(f"{sign}5" for sign in "$€£¥₹+-\u2212"),
        *["5%", "(5)", "5-", "-0", "1e2", ".5", "1,234.5", "1 234", "7", "8", "16", "17"],
    ],
    "date": [
        *MISSING,
        *(f"3 {month} 2024" for month in _MONTHS.split()),
        *(f"{day}, 3 Feb 2024" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Saturday", "Sun")),
        *["Feb 1st, 2024", "Feb 2nd 2024", "3rd Feb 68", "4th Feb 69", "03.02.2024", "2024/2/4"],
        *(f"2024-02-01{time}" for time in ("T23:30:00-02:00", " 1:05 pm", " 12:00 am", "T05:00Z")),
        *(f"2024-02-01 23:59:60.5 {zone}" for zone in ("UTC", "GMT", "+0100")),
    ],
    "day-first": ["01/02/2024", "13/02/24", "2024-02-01"],
}

UNITS = """
m in ft yd mile g kgs tonne lb oz carat l cc m3 gal qt pint floz ft3 m2 cm2 mm2 ft2 s mins h day
week month yr °C °F B KiB MiB GiB TiB bit bps B/s Hz V A W hp Ω F henry Ah coulomb Wh J kcal BTU N
Nm Pa bar psi km/h m/s mph rpm % ppm ppm/K dB lm cd px MP dpi deg VA USD EUR GBP JPY INR
pF nF uF mm cm dl hPa kg MB GB TB PB k M
"""
ATTRIBUTES = """
ram storage ssd hdd emmc flash cache vram screen length width height depth thickness diameter radius
pitch wavelength weight load payload frequency cpu refresh bandwidth voltage current power input
output supply forward reverse resistance impedance esr capacitance inductance tolerance efficiency
temperature battery capacity speed warranty pressure price
"""
