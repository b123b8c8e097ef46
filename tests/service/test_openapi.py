"""schemathesis tries each route with valid and invalid requests made from its description."""

import subprocess
import sys

import pytest
from collector_samples import SURVEY, THOROUGH, visitors

import hideleaf

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,negative_data_rejection"
)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["sender", "analyst"])
@pytest.mark.parametrize("learn", [False, True], ids=["survey", "learning"])
def test_no_request_gets_a_server_error(start, shop, public_plan, tmp_path, role, learn):
    if not THOROUGH and (learn or role == "analyst"):
        pytest.skip("slow; .ci/check-collector runs it")
    plan, rows = (public_plan, shop.table) if learn else (SURVEY, visitors(100))
    collector = start(plan, learn=learn, rate_limit=10**9)
    hideleaf.send(rows, server=collector.url, key=shop.key, token=collector.served.sender_token)
    options = {
        "--header": f"Authorization: {getattr(collector, role)['Authorization']}",
        "--checks": CHECKS,
        "--phases": "coverage,fuzzing" if THOROUGH else "fuzzing",
        "--max-examples": "300" if THOROUGH else "15",
        "--suppress-health-check": "all",
        "--seed": "1",
    }
    command = sys.executable, "-m", "schemathesis.cli", "run", f"{collector.url}/v1/openapi.json"
    flags = [f"{flag}={value}" for flag, value in options.items()]
    run = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Tested: 8" in run.stdout, run.stdout + run.stderr
    assert not collector.figures()["failed"]
