"""The commands that run on the bundled sample: `demo` and `precompile`."""

import textwrap
from collections.abc import Iterator
from typing import Annotated

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._options import Json, option

app = typer.Typer()


@app.command()
def demo(
    output: Annotated[str | None, option("DIR", "Keep the files here.", "--output", "-o")] = None,
    as_json: Json = False,
) -> None:
    """Tell the whole story on a bundled census sample.

    Example: `hideleaf demo -o hideleaf-demo`
    """
    result = call(hideleaf.demo, locals())
    show(result, as_json, _story(result))


@app.command()
def precompile(as_json: Json = False) -> None:
    """Compile ahead of time, as when building an image, so that the first job starts at once.

    Example: `hideleaf precompile`
    """
    result = call(hideleaf.precompile, locals())
    show(result, as_json, [f"Compiled the main jobs in {result.seconds:.0f} s."])


def _story(result: "hideleaf.DemoResult") -> Iterator[str]:
    for chapter in result.chapters:
        yield from (chapter.title, "=" * len(chapter.title), "")
        for step in chapter.steps:
            yield from textwrap.wrap(step.text, 88)
            if step.commands:
                yield from ("", *(f"  $ {command}" for command in step.commands))
            if step.table:
                yield from ("", *aligned(step.table))
            yield ""
    if result.output:
        yield f"The files and charts are in {result.output}."
    else:
        yield "To keep the files and charts, run `hideleaf demo -o DIR`."
