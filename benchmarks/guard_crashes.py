"""Twenty researchers at once, with the server killed at random: is every answer paid for?

python benchmarks/guard_crashes.py [QUERIES_EACH]
"""

import runpy
import sys
import tempfile
from pathlib import Path

crashes = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "guard_crashes.py"))
each = int(sys.argv[1]) if sys.argv[1:] else 50
with tempfile.TemporaryDirectory() as name:
    told, kills, lost = crashes["spend_it_all"](Path(name), each, 25)
    charged = crashes["check"](Path(name), each, told)
print(f"{kills} kills broke off {lost:,} requests. {charged:,} queries were charged for.")
print(f"All {len(told):,} replies are in the ledger, and no budget was passed.")
