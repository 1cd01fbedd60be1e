"""The command's entry point, and how each kind of ending maps to an exit status."""

import os
import sys
from typing import Annotated

import typer

from neuralreg.cli import accumulate, apply, batch, demo, evaluate, export, pair, series, train
from neuralreg.cli.terminal import EXIT_ERROR, EXIT_REFUSED, say_error
from neuralreg.engines import ENGINES
from neuralreg.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from neuralreg.version import __version__

app = typer.Typer(
    help="Deformable image registration. Research software, not a medical device.",
    epilog="Exit status: 0 done, 2 input refused, 3 done but the verdict is failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for engine in ENGINES:
    app.command(engine.command)(pair.command_for(engine))
app.command("series")(series.run)
app.command("batch")(batch.run)
app.command("apply")(apply.run)
app.command("export")(export.run)
app.command("accumulate")(accumulate.run)
app.command("train")(train.run)
app.add_typer(evaluate.app, name="evaluate")
app.command("demo")(demo.run)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run the command line with these `arguments`, by default the process's own, and exit."""
    try:
        app(arguments, prog_name="neuralreg")
    except Exception as error:
        if is_out_of_memory(error):
            say_error(OUT_OF_MEMORY)
            sys.exit(EXIT_ERROR)
        if not isinstance(error, InputError | OSError | FloatingPointError):
            raise
        say_error(str(error))
        sys.exit(EXIT_REFUSED if isinstance(error, InputError) else EXIT_ERROR)


def run() -> None:
    """The installed command. A pair leaves nothing open, so it skips the half second that unloading torch takes."""
    try:
        main()
    except SystemExit as ending:
        if sys.argv[1:2] not in ([engine.command] for engine in ENGINES) or not isinstance(ending.code, int):
            raise
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending.code)
