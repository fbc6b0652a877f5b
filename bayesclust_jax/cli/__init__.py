"""The `bayesclust` command. Heavy imports wait inside the commands, so that help is quick."""

from collections.abc import Callable
from typing import Annotated

import typer

from bayesclust_jax.cli import exits
from bayesclust_jax.cli.basc import basc
from bayesclust_jax.cli.binary import binary
from bayesclust_jax.cli.groups import with_groups
from bayesclust_jax.cli.nsc import nsc
from bayesclust_jax.cli.predict import predict
from bayesclust_jax.cli.process import in_tuned_process
from bayesclust_jax.cli.sections import Sectioned
from bayesclust_jax.cli.sequences import sequences
from bayesclust_jax.cli.timecourse import demo, timecourse

EXAMPLES: dict[Callable[..., None], str] = {
    demo: "--out demo",
    timecourse: "genes.csv --times 0,5,10,20 --out results",
    binary: "animals.csv --exclude type --out results",
    sequences: "log.csv --id user --state page --order time --num-components 1-8 --out results",
    nsc: "train.csv --label tumour --test new.csv --out results",
    basc: "subject1.csv subject2.csv --scales 5,10,20 --out results",
    predict: "results/fit.nc new.csv --out predicted",
}

app = typer.Typer(
    cls=exits.Commands,
    epilog=f"{exits.HELP}\n\nCompiled code is kept in your cache folder, which speeds up later "
    "runs. JAX_COMPILATION_CACHE_DIR moves it, and JAX_ENABLE_COMPILATION_CACHE=false turns it "
    "off.",
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"bayesclust {version('bayesclust-jax')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Show the version."),
    ] = False,
) -> None:
    """Bayesian clustering. Start with `bayesclust demo`.

    Every command writes tables, plots and a report, summary.html, into --out.
    `bayesclust COMMAND --help` has its options and an example.
    """


for command, example in EXAMPLES.items():
    # The backspace keeps the example on one line, to be copied.
    epilog = f"\b\nExample: bayesclust {command.__name__} {example}\n\n{exits.HELP}"
    tuned = in_tuned_process(command, has_priors=command not in (nsc, basc))
    app.command(cls=Sectioned, epilog=epilog)(with_groups(tuned))
