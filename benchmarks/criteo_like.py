"""Generate click logs shaped like Criteo's: a label, 13 counts and 26 eight-character codes."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

COUNTS = [f"I{number}" for number in range(1, 14)]
CODES = [f"C{number}" for number in range(1, 27)]
CARDINALITIES = np.geomspace(4, 10_000_000, len(CODES)).astype(np.int64)
CHUNK_ROWS = 250_000
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def scramble(values: np.ndarray, column: int) -> np.ndarray:
    mixed = (values.astype(np.uint64) + np.uint64(column << 40)) * np.uint64(0xD1342543DE82EF95)
    mixed ^= mixed >> np.uint64(29)
    return (mixed * np.uint64(0xAF251AF3B0F025B5)) >> np.uint64(32)


def as_hex(codes: np.ndarray) -> pa.Array:
    digits = HEX_DIGITS[(codes[:, None] >> np.arange(28, -1, -4, dtype=np.uint64)) & np.uint64(15)]
    return pa.array(digits.view("S8").ravel()).cast(pa.string())


def chunks(rows: int, seed: int) -> Iterator[pa.Table]:
    """Yield tables whose label follows one logistic model, whatever the seed."""
    generator = np.random.default_rng(seed)
    for done in range(0, rows, CHUNK_ROWS):
        size = min(CHUNK_ROWS, rows - done)
        margin = np.full(size, -1.3)
        columns = {}
        for index, name in enumerate(COUNTS + CODES):
            present = generator.random(size) > 0.10 + 0.15 * (index * 7 % 39) / 38
            if name in COUNTS:
                centre = 0.5 + index * 0.5
                counts = generator.lognormal(centre, 1.4, size).astype(np.int64)
                effect = 0.15 * (-1) ** index * (np.log1p(counts) - centre)
                cells = pa.array(counts)
            else:
                # A log-uniform rank is Zipf's law with exponent one.
                distinct = CARDINALITIES[index - len(COUNTS)]
                codes = scramble(((distinct + 1) ** generator.random(size)).astype(np.int64), index)
                effect = 0.7 * (scramble(codes, 99) / 2**32 - 0.5)
                cells = as_hex(codes)
            margin += present * effect
            columns[name] = pc.if_else(present, cells, None)
        label = generator.random(size) < 1 / (1 + np.exp(-margin))
        yield pa.table({"Label": label.astype(np.int8), **columns})


def untidy(table: pa.Table) -> pa.Table:
    """Make the counts decimal numbers, and write é for e in every fourth column of codes."""
    changed = {name: pc.divide(table[name], 4.0) for name in COUNTS}
    changed |= {name: pc.replace_substring(table[name], "e", "é") for name in CODES[::4]}
    return pa.table({name: changed.get(name, table[name]) for name in table.column_names})


def vw_lines(table: pa.Table) -> bytes:
    """Spell rows for Vowpal Wabbit, with counts in the floor(ln(v)^2) buckets of Juan et al."""
    parts = [pc.if_else(pc.equal(table["Label"], 1), "1 |", "-1 |")]
    for index, name in enumerate(COUNTS + CODES):
        cells = table[name]
        if name in COUNTS:
            bucket = pc.add(pc.floor(pc.power(pc.ln(pc.max_element_wise(cells, 1)), 2)), 2)
            cells = pc.if_else(pc.greater(cells, 2), bucket.cast(cells.type), cells)
        # One letter for each column keeps the peer's file as short as it can be.
        prefix = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLM"[index]
        parts.append(pc.binary_join_element_wise(prefix, cells.cast(pa.string()), ""))
    lines = pc.binary_join_element_wise(*parts, " ", null_handling="skip")
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def write(stem: Path, rows: int, seed: int = 0, tidy: bool = True) -> None:
    """Write the same rows as STEM.csv and as Vowpal Wabbit's STEM.vw, unless they are there."""
    table_path, vw_path = stem.with_suffix(".csv"), stem.with_suffix(".vw")
    if not vw_path.exists():
        stem.parent.mkdir(parents=True, exist_ok=True)
        unfinished = vw_path.with_suffix(".part")
        options = csv.WriteOptions(include_header=False, quoting_style="none" if tidy else "needed")
        with table_path.open("wb") as table_file, unfinished.open("wb") as vw_file:
            table_file.write(",".join(["Label", *COUNTS, *CODES]).encode() + b"\n")
            for table in chunks(rows, seed):
                table = table if tidy else untidy(table)
                csv.write_csv(table, table_file, options)
                vw_file.write(vw_lines(table))
        unfinished.rename(vw_path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("--untidy", action="store_true", help="with quotes, accents and decimals")
    asked = parser.parse_args()
    write(asked.stem, asked.rows, tidy=not asked.untidy)
