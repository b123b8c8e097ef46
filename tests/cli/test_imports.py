"""pandas costs 0.3 s and 50 MB, and pyarrow imports it to convert any Python or numpy value."""

import subprocess
import sys

import pytest

pytest.importorskip("pandas")

NAMING_MODULES = (
    "import atexit, sys; from hideleaf.cli import main;"
    "atexit.register(lambda: print(*sys.modules)); main()"
)


@pytest.mark.parametrize("command", ["plan", "protect", "train", "predict"])
def test_the_main_commands_do_not_load_pandas(shop, tmp_path, command):
    inputs = {
        "plan": [shop.table, "--label", "churned"],
        "protect": [shop.table, "--plan", shop.plan, "--key", shop.key],
        "train": [shop.release],
        "predict": [shop.model, shop.test_table, "--key", shop.key],
    }[command]
    said = subprocess.check_output(
        [sys.executable, "-c", NAMING_MODULES, command, *inputs, "-o", tmp_path / "output"],
        text=True,
    )
    modules = said.splitlines()[-1].split()
    assert "pyarrow" in modules
    assert "pandas" not in modules
