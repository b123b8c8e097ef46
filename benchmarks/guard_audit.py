"""The epsilon that neighbouring tables prove of each aggregate, as built and when broken.

python benchmarks/guard_audit.py [TRIALS]
"""

import contextlib
import logging
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import guard_neighbours as audit

logging.disable()
trials = int(sys.argv[1]) if sys.argv[1:] else 4000
print(f"Claimed epsilon {audit.EPSILON}, {trials:,} trials a side")
print(f"{'':36}as built  too little noise, or no threshold  no bound on rows")
for aggregate in audit.AGGREGATES:
    found = []
    for fault in (contextlib.nullcontext(), audit.fault_for(aggregate), audit.no_bound_on_rows()):
        with fault:
            found.append(audit.proven_epsilon(aggregate, trials))
    print(f"{aggregate:36}{found[0]:8.2f}{found[1]:35.2f}{found[2]:18.2f}", flush=True)
