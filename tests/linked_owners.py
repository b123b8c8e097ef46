"""Owners who hold different columns of the same people, and their releases."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import hideleaf

LINK_KEY = bytes(range(100, 132))


def key_of(owner):
    return owner.encode().ljust(32, b".")


def people(count, seed=0):
    """The label depends on the bank's `savings`, more on the shop's `aisle`, and not on `pet`."""
    generator = np.random.default_rng(seed)
    savings, aisle, pet = generator.integers(0, 5, (3, count))
    chances = 1 / (1 + np.exp(0.5 * (savings - 2) - 1.2 * (aisle - 2)))
    return [
        {
            "email": f"person{seed}.{row}@example.org",
            "account": f"A{seed}-{row}",
            "savings": f"bracket-{savings[row]}",
            "aisle": f"shelf-{aisle[row]}",
            "pet": f"animal-{pet[row]}",
            "default": "yes" if chance > generator.random() else "no",
        }
        for row, chance in enumerate(chances)
    ]


def release(owner, rows, columns, *, top="", link='email = "text"', name=None, **options):
    """Write a plan and a release in the current folder. `columns` has each one's settings."""
    label = 'label = "default"\n' * ("default" in columns)
    tables = "".join(f"[columns.{column}]\n{each}\n" for column, each in columns.items())
    name = name or owner
    Path(f"{name}.toml").write_text(f"format = 1\n{label}{top}\n[link]\n{link}\n{tables}")
    options = {"key": key_of(owner), "link_key": LINK_KEY, "output": f"{name}.parquet", **options}
    return hideleaf.protect(rows, plan=f"{name}.toml", **options).output


def rows_of(path):
    return pq.read_table(path).to_pylist()


KEEP, HASH = 'method = "keep"', 'method = "hash"'


def randomized(values, epsilon, more=""):
    return f'method = "randomize"\nvalues = {values}\nepsilon = {epsilon}\n{more}'
