"""Plans, people and requests for the collector's tests."""

import json
import os
import secrets
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from hideleaf.core.plans import read_plan
from hideleaf.core.public_plan_file import PublishedPlan
from hideleaf.owner.public_plans import open_without_key
from hideleaf.owner.sealing import KeyedPlan

SURVEY = Path(__file__).parents[1] / "examples" / "survey.toml"
FINGERPRINT = open_without_key(SURVEY).sealed.public.fingerprint
VISITS = ["Most days", "Every week", "Now and then"]

THOROUGH = bool(os.environ.get("HIDELEAF_TEST_THOROUGH"))
"""Set by .ci/check-collector: nothing is skipped, and the slow tests take all their rounds."""

# A kept serial number lets a test follow each report through the store.
NUMBERED = 'format = 1\n[columns.serial]\nmethod = "keep"\n'
WEEKLY = """format = 1
period = "week"
[columns]
smokes = {method = "randomize", values = ["no", "yes"], epsilon = 2}
"""


def require(found, what):
    if not found:
        (pytest.fail if THOROUGH else pytest.skip)(f"needs {what}; .ci/check-collector provides it")
    return found


def published(text):
    return PublishedPlan(KeyedPlan(read_plan(text.encode(), "plan.toml"), None).sealed)


def visitors(count, seed=0):
    """The young come on most days for coffee and a croissant; the old, rarely, for tea."""
    generator = np.random.default_rng(seed)
    young = generator.random(count) < 0.6
    ages = np.where(young, generator.normal(25, 3, count), generator.normal(65, 5, count))
    return pa.table(
        {
            "age": ages.round().clip(15, 89),
            "visits": np.where(young, "Most days", "Now and then"),
            "order": [["Coffee", "Croissant"] if each else ["Tea"] for each in young],
        }
    )


def answers(count, share):
    """The same devices under WEEKLY, of which the first `share` say yes."""
    smokes = np.where(np.arange(count) < share * count, "yes", "no")
    return pa.table({"id": np.arange(count).astype(str), "smokes": smokes})


def report(**values):
    usual = {"age": 30, "visits": 1, "order": [0, 3]}
    return {"id": secrets.token_hex(16), "values": usual | values}


def submission(reports, plan=FINGERPRINT):
    return {"format": 1, "plan": plan, "reports": reports}


def numbered(serials):
    """Return a request under NUMBERED, in which the same serial always has the same id."""
    reports = [{"id": f"{n:032x}"[::-1], "values": {"serial": str(n)}} for n in serials]
    fingerprint = published(NUMBERED).sealed.public.fingerprint
    return json.dumps(submission(reports, fingerprint)).encode()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
