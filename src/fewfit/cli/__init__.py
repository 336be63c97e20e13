"""The command line: argument parsing and printing. Commands import their work when they run."""

import sys
from collections.abc import Sequence

import typer

from fewfit.cli import (
    analyse,
    classes,
    compare,
    data,
    demo,
    episodes,
    evaluate,
    explain,
    export,
    fit,
    predict,
    push,
    serve,
    sort,
    teach,
    train,
)
from fewfit.cli.terminal import printing_text
from fewfit.errors import FewfitError, InputError
from fewfit.extras import naming_extras
from fewfit.progress import log

app = typer.Typer(
    help="Turn a few labelled images into an accurate classifier, with an honest estimate.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for _module in (
    demo,
    sort,
    fit,
    predict,
    evaluate,
    teach,
    classes,
    explain,
    compare,
    export,
    push,
    serve,
):
    _module.register(app)
for _module in (train, episodes, analyse, data):
    _module.register(app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0 (done), 2 (the input is at fault) or 1 (anything else)."""
    with printing_text():
        try:
            with naming_extras("This command"):
                app(args=arguments, prog_name="fewfit")
        except (FewfitError, OSError) as error:
            log.error("fewfit: %s", error)
            sys.exit(2 if isinstance(error, InputError) else 1)
