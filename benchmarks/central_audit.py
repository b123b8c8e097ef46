"""The epsilon that planted rows prove, with the real noise, as built and with faults on purpose."""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from central_samples import FAULTS, epsilon_found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    logging.disable(logging.WARNING)
    print(f"{'fault':22} train  synthesize")
    for name, fault in FAULTS.items():
        with tempfile.TemporaryDirectory() as scratch, fault():
            found = [epsilon_found(job, runs, Path(scratch)) for job in ("train", "synthesize")]
        print(f"{name:22} {found[0]:<6} {found[1]}", flush=True)


if __name__ == "__main__":
    main()
