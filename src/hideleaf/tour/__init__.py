"""The product's story, a chapter at a time, on the bundled sample."""

import contextlib
import importlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName
from hideleaf.tour.story import DemoChapter

_CHAPTERS = ("hashing", "randomizing", "baskets", "catalog", "pir", "auditing", "central")
_MARKER = "made-by-hideleaf-demo"


@dataclass(frozen=True)
class DemoResult:
    """The chapters that `demo` ran, and where it kept their files."""

    chapters: list[DemoChapter]
    output: Path | None


def demo(output: PathName | None = None) -> DemoResult:
    """Run the whole story on the bundled census sample.

    Args:
        output: A new or empty folder to keep the files in. By default they are removed.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.demo(output="demo")
        >>> result.chapters[0].figures["log_loss"] < 0.35
        True
    """
    with contextlib.ExitStack() as stack:
        folder = Path(output or stack.enter_context(tempfile.TemporaryDirectory()))
        _claim(folder)
        modules = (importlib.import_module(f"{__name__}.{name}") for name in _CHAPTERS)
        chapters = [module.tell(folder) for module in modules]
    return DemoResult(chapters, folder if output else None)


def _claim(folder: Path) -> None:
    """The demo replaces its own files, so it works only where there are no others."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise HideleafError(f"{folder} holds other files; give the demo a new or empty folder")
    (folder / _MARKER).touch()
