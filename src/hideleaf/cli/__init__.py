"""The command line. Each command parses, calls its public function, and prints."""

import copy
import gc
import logging
import sys
from typing import Annotated

import typer

import hideleaf
from hideleaf.cli import (
    _audit,
    _baskets,
    _catalog,
    _collector,
    _demo,
    _distributions,
    _explain,
    _guard,
    _join,
    _joint,
    _learning,
    _ocean,
    _owner,
    _pir,
)
from hideleaf.cli._process import ending_tidily
from hideleaf.spec.notices import compiler_log

# In the order of `--help`.
_PANELS = {
    "Start here": [_demo],
    "For the owner of a table": [_owner, _audit, _explain],
    "For the analyst": [_learning, _join, _distributions, _baskets],
    "Collecting answers": [_collector],
}
_GROUPS = [_catalog, _pir, _guard, _joint, _ocean]

app = typer.Typer(
    name="hideleaf",
    add_completion=False,
    no_args_is_help=True,
    # A traceback with local variables would show cells and keys.
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, modules in _PANELS.items():
    for module in modules:
        for command in module.app.registered_commands:
            command.rich_help_panel = panel
        app.add_typer(module.app)
for group in _GROUPS:
    app.add_typer(group.app, rich_help_panel="Other tools")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hideleaf {hideleaf.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from data that you may not see. Start with `hideleaf demo`."""


def _narrowed(first: str) -> typer.Typer:
    """Typer builds every command that it knows, which takes as long as a small job."""
    for group in app.registered_groups:
        tool = group.typer_instance
        assert tool
        named = [
            each
            for each in tool.registered_commands
            if first == (each.name or getattr(each.callback, "__name__", None))
        ]
        if named and not isinstance(tool.info.name, str):
            narrow = copy.copy(app)
            narrow.registered_groups, narrow.registered_commands = [], named
            return narrow
    return app


def main() -> None:
    compiler_log.setLevel(logging.INFO)
    # Collecting garbage among the libraries' many objects, at import and at exit, takes 0.5 s.
    gc.set_threshold(100_000)
    try:
        with ending_tidily():
            _narrowed("".join(sys.argv[1:2]))(prog_name="hideleaf")
    finally:
        gc.freeze()
