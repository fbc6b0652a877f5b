"""What the commands that fit a mixture have in common."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import bayesclust_jax as bc
from bayesclust_jax.cli import exits
from bayesclust_jax.cli.options import Output, given, numbers, sampling, switch
from bayesclust_jax.cli.wording import in_options
from bayesclust_jax.output.folder import Destination

if TYPE_CHECKING:
    import pandas as pd

    from bayesclust_jax.output.summary import Part
    from bayesclust_jax.result import Result


class Sampling(NamedTuple):
    """The arguments of `Mixture.sample`, and whether to write its draws."""

    seed: Annotated[int, sampling("The same seed gives the same results.")] = 0
    num_chains: Annotated[int | None, sampling("Chains; by default, to suit the device.")] = None
    num_warmup: Annotated[int | None, sampling("Sweeps per chain to discard.")] = None
    num_samples: Annotated[
        int | None, sampling("Sweeps per chain after warm-up; by default, until converged.")
    ] = None
    thinning: Annotated[int | None, sampling("Keep every this many sweeps.")] = None
    max_sweeps: Annotated[
        int | None, sampling("Sweeps per chain after which to give up on converging.")
    ] = None
    heats: Annotated[
        str | None,
        sampling(
            "Replica exchange: heats such as 1,0.7,0.4, a number of replicas, or auto.",
            metavar="LIST",
        ),
    ] = None
    checkpoint: Annotated[
        Path | None,
        sampling("Keep progress here, so that the same command resumes it.", metavar="DIR"),
    ] = None
    devices: Annotated[
        str | None, sampling("Spread the chains over this many devices, or all.", metavar="N|all")
    ] = None
    draws: Annotated[
        bool, switch("--draws", "Also write a table per kind of draw.", "Sampling")
    ] = False

    def arguments(self) -> dict[str, Any]:
        devices: Any = (
            int(self.devices) if self.devices and self.devices.isdecimal() else self.devices
        )
        parsed = {"heats": _ladder(self.heats), "devices": devices, "draws": None}
        return given(**self._asdict() | parsed)


def _ladder(text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    return int(text) if text.isdecimal() else numbers("--heats", text, float, "1,0.7,0.4")


def files(model: "bc.Mixture", draws: bool = False) -> tuple[str, ...]:
    """All that a run may write."""
    from bayesclust_jax.output import draws as per_draw
    from bayesclust_jax.output import results

    return results.files(model.family) + (per_draw.FILES if draws else ())


def cluster(
    model: "bc.Mixture", data: Any, inputs: Sequence[Any], sampling: Sampling, output: Output
) -> None:
    """Sample, write and report. The first of the `inputs` gives the report its title."""
    destination = output.claim(files(model, sampling.draws), inputs)
    fit = sample(model, data, sampling, output.quiet)
    deliver(fit, f"Clusters in {inputs[0].name}", destination, output, sampling)


def sample(model: "bc.Mixture", data: Any, sampling: Sampling, quiet: bool) -> "bc.Fit":
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        return model.sample(data, progress_bar=not quiet, **sampling.arguments())


def deliver(
    result: "Result",
    title: str,
    destination: Destination,
    output: Output,
    sampling: Sampling,
    further: Sequence["Part"] = (),
    tables: Mapping[str, "pd.DataFrame"] = {},
) -> None:
    """Write the result, with any `further` words and `tables`, and exit as its run went."""
    from bayesclust_jax.output.draws import write_draws
    from bayesclust_jax.output.results import write_pictures, write_results
    from bayesclust_jax.output.summary import write_summary

    report, options = result._report(), (*Sampling._fields, "max_components", "max_steps")
    if interrupted := isinstance(result, bc.Fit) and result.interrupted:
        destination = destination.aside("interrupted")
    remarks = [f"Read as: {result._data.attrs['layout']}."]
    remarks += [in_options(remark, options) for remark in report.remarks]
    with destination.staged() as folder:
        remarks += write_results(result, folder, tables)
        if sampling.draws and isinstance(result, bc.Fit):
            remarks += write_draws(result, folder)
        report = report._replace(verdict=in_options(report.verdict, options), remarks=remarks)
        summary = write_summary(folder, title, [report, *further, *write_pictures(result, folder)])
    output.tell(summary, destination)
    if interrupted:
        again = "To go on, repeat the command with --overwrite." * bool(sampling.checkpoint)
        message = f"Interrupted. Results of the draws so far are in {destination.folder}. {again}"
        exits.stop(message.strip(), exits.INTERRUPTED)
    if not report.converged:
        exits.stop(report.verdict if output.quiet else "NOT CONVERGED.", exits.NOT_CONVERGED)
