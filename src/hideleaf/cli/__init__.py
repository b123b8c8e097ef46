"""The command line. Each command parses, calls its public function, and prints."""

import gc
import importlib
import logging
import os
import sys
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._process import ending_tidily
from hideleaf.spec.notices import compiler_log

# In the order of `--help`.
_PANELS = {
    "Start here": ["_demo"],
    "For the owner of a table": ["_owner", "_audit", "_explain"],
    "For the analyst": ["_learning", "_join", "_distributions", "_baskets"],
    "Collecting answers": ["_collector"],
}
_GROUPS = ["_catalog", "_pir", "_guard", "_joint", "_ocean"]


def _commands_in(module: str) -> typer.Typer:
    commands: typer.Typer = importlib.import_module(f"{__name__}.{module}").app
    return commands


def _app(wanted: str | None = None) -> typer.Typer:
    """Building every command takes as long as a small job, so a `wanted` one is built alone."""
    app = typer.Typer(
        name="hideleaf",
        add_completion=False,
        no_args_is_help=True,
        # A traceback with local variables would show cells and keys.
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_overview)
    for panel, modules in _PANELS.items():
        for commands in map(_commands_in, modules):
            for command in commands.registered_commands:
                command.rich_help_panel = panel
                if wanted == (command.name or getattr(command.callback, "__name__", "")):
                    app.registered_groups, app.registered_commands = [], [command]
                    return app
            app.add_typer(commands)
    for group in _GROUPS:
        app.add_typer(_commands_in(group), rich_help_panel="Other tools")
    return app


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _app()


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hideleaf {hideleaf.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from data that you may not see. Start with `hideleaf demo`."""


def main() -> None:
    compiler_log.setLevel(logging.INFO)
    # Plugins would be shown every plan, and looking for them is slow.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Arrow's own allocator keeps freed memory for each thread, where numpy cannot reuse it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Collecting garbage among the libraries' many objects, at import and at exit, takes 0.5 s.
    gc.set_threshold(100_000)
    try:
        with ending_tidily():
            _app("".join(sys.argv[1:2]))(prog_name="hideleaf")
    finally:
        gc.freeze()
