"""Pin a release: write its stored files, what it reads from them, and its public surface.

From `tests/`, with the release and all its extras installed:

    python -m promises.pin

This fills `tests/frozen/release-VERSION/`. It only adds: a file or an expected result that is
already there is never made again.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import hideleaf
from promises import FROZEN, files, readings, surface


def pin(path, observers, observe):
    found = json.loads(path.read_text("utf-8")) if path.exists() else {}
    for name in observers:
        if name not in found:
            print(name)
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                found[name] = observe(name)
            lines = (f"{json.dumps(key)}: {json.dumps(found[key])}" for key in sorted(found))
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def main():
    release = FROZEN / f"release-{hideleaf.__version__}"
    release.mkdir(exist_ok=True)
    for name, make in files.MAKERS.items():
        if not (release / name).exists():
            print(f"{name}/")
            with tempfile.TemporaryDirectory() as folder:
                made = Path(folder, name)
                made.mkdir()
                with contextlib.chdir(made):
                    make()
                shutil.copytree(made, release / name)
    pin(release / "readings.json", readings.READINGS, lambda name: readings.read(release, name))
    pin(release / "surface.json", surface.parts(), lambda name: surface.observe(release, name))


if __name__ == "__main__":
    main()
