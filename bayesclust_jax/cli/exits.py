"""How a run ends: an exit code and one line, with a traceback only for a bug."""

import errno
import warnings
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from bayesclust_jax.cli import cache
from bayesclust_jax.cli.wording import in_options

MISTAKE, NOT_CONVERGED, NO_ROOM, INTERRUPTED = 2, 3, 4, 130  # Python exits with 1 on a bug
HELP = (
    f"Exit codes: 0 done; {MISTAKE} a mistake in the options or data; {NOT_CONVERGED} written, "
    f"but not converged; {NO_ROOM} out of disk or memory; {INTERRUPTED} interrupted."
)


class Commands(TyperGroup):
    """Tells each mistake and warning in one line, in terms of the command's options."""

    def invoke(self, ctx: Any) -> Any:
        def reworded(message: object) -> str:
            command = self.commands[ctx.invoked_subcommand]
            return in_options(str(message), [str(option.name) for option in command.params])

        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            if not cache.absorbs(str(message)) and (line := reworded(message)) not in shown:
                shown.add(line)
                typer.echo(f"Warning: {line}", err=True)

        shown: set[str] = set()
        with warnings.catch_warnings():
            warnings.showwarning = show
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # as in `| head`, which typer handles
            except KeyboardInterrupt:
                stop("Interrupted before the results were written.", INTERRUPTED)
            except typer.TyperException as error:
                stop(f"Error: {error.format_message()}", MISTAKE)
            except OSError as error:
                reason = f"{error.filename}: {error.strerror}." if error.filename else error
                full = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.ENOMEM)
                stop(f"Error: {reason}", NO_ROOM if full else MISTAKE)
            except ValueError as error:
                stop(f"Error: {reworded(error)}", MISTAKE)
            except OverflowError as error:
                stop(f"Error: A number is too large ({error}).", MISTAKE)
            except (MemoryError, RuntimeError) as error:
                if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
                    raise  # JAX has one class for all its failures
                stop(f"Error: Out of memory. {reworded(error)}".strip(), NO_ROOM)


def stop(message: str, code: int) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(code)
