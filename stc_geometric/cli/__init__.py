"""The ``stc`` program: arguments in, text out. Commands import torch only when they run."""

import errno
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence

import tyro

from stc_geometric.cli import clips, importing, plots, runs, timelines, videos
from stc_geometric.cli.arguments import configured, with_settings
from stc_geometric.errors import InputError, Interrupted, MissingExtraError, is_out_of_memory

DESCRIPTION = "Recognise actions from skeleton sequences. `stc COMMAND --help` lists a command's options."
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": runs.demo,
    "train": with_settings(runs.train),
    "train-ensemble": with_settings(runs.train_ensemble),
    "cross-validate": with_settings(runs.cross_validate),
    "evaluate": runs.evaluate,
    "ensemble": runs.ensemble,
    "import": importing.import_,
    "export": runs.export,
    "size": runs.size,
    "poses": videos.poses,
    "predict": clips.predict,
    "timeline": timelines.timeline,
    "watch": videos.watch,
    "inspect": clips.inspect,
    "plot": plots.plot,
    "plot-kernels": plots.plot_kernels,
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from stc_geometric.progress import console

        console.print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns the exit status. Results go to stdout, all else to stderr."""
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)  # PyG calls it on import
    logger, handler = logging.getLogger("stc_geometric"), _Notices()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        arguments, commands = videos.import_estimators(arguments), dict(COMMANDS)
        if arguments[0] in commands:
            commands[arguments[0]] = configured(commands[arguments[0]], arguments[1:])
        tyro.extras.subcommand_cli_from_dict(commands, prog="stc", description=DESCRIPTION, args=arguments)
        sys.stdout.flush()
    except Interrupted as stop:
        print(f"Interrupted. {stop}", file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `stc predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, MissingExtraError, OSError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(
            "error: out of memory. Use shorter clips, or a smaller --batch-size, --frames or --width.",
            file=sys.stderr,
        )
        return 1
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
    return 0


def _describe(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.filename:
        return str(error)
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = " Free some space and try again; what was saved before is intact." if full else ""
    return f"{error.filename}: {error.strerror}.{remedy}"
