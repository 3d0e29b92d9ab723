"""The command: Hydra on the outside, short messages for bad input."""

import os
import re
import secrets
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError, OmegaConfBaseException

from pipeline.schema import Config

QUOTING = (
    """Put text in double quotes inside single ones, as in 'sentences.template="Well, the café _ _."'; """
    r"""write \${ for ${. A template, a lexicon or starting sentences can also come from a file."""
)


def conf_folder() -> Path:
    """Inside the package once installed, and beside it in a checkout."""
    here = Path(__file__).resolve().parent
    return here / "conf" if (here / "conf").is_dir() else here.parent / "conf"


def register_schema() -> None:
    # Every job of a sweep must see the same default, so it is fixed once, here.
    out = f"outputs/{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}"
    ConfigStore.instance().store("schema", Config(out=out))


def task(cfg: DictConfig) -> None:
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    from pipeline import run, sweep

    if HydraConfig.get().mode == RunMode.MULTIRUN:
        sweep.run_job(cfg, HydraConfig.get())
    else:
        config = to_config(cfg)
        run.run(config, Path(config.out).expanduser())


def to_config(cfg: DictConfig) -> Config:
    from samplers.errors import unknown

    for key in set(_dotted_keys(OmegaConf.to_container(cfg))) - set(known_keys()):  # as added with +
        raise unknown("key", key, known_keys())
    config = OmegaConf.to_object(cfg)
    assert isinstance(config, Config)
    return config


def _dotted_keys(top: Any) -> list[str]:
    return [*top, *(f"{name}.{key}" for name, part in top.items() if isinstance(part, dict) for key in part)]


def known_keys() -> list[str]:
    return _dotted_keys(asdict(Config()))


def explain(error: BaseException) -> str | None:
    """A short message for an error that bad input or the machine caused; None for a fault of ours."""
    from samplers.errors import InputError, unknown

    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer chains or a smaller model; what was saved is kept."
    if isinstance(error, OSError) and not isinstance(error, HydraException):
        return f"{error}. What was saved is kept: once this is mended, go on with resume=true."
    if not isinstance(error, HydraException | OmegaConfBaseException):
        return None
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)  # type: ignore[arg-type]
    text = "\n".join(map(str, causes))
    keys = re.findall(r"full_key: (\S+)", text)
    if isinstance(error, OverrideParseException):
        return f"Cannot read the override {error.override!r}. {QUOTING}"
    if "Ambiguous value" in text:
        return f"{text.splitlines()[0]}. To sweep over the values, add -m. {QUOTING}"
    if keys and re.search(r"Key '.*' (is )?not in", text):
        return str(unknown("key", (re.findall(r"Could not override '(.*?)'", text) or keys)[0], known_keys()))
    if options := re.search(r"Could not find '(\w+)/(.*)'\s+Available options in .*:\n((?:\t.*\n)+)", text):
        return str(unknown(options[1], options[2], options[3].split()))
    # The deepest cause is the most precise, unless OmegaConf has yet to fill its $VALUE in.
    ours = [str(cause) for cause in causes if isinstance(cause, HydraException | OmegaConfBaseException)]
    cause_line = [message for message in ours if "$VALUE" not in message][-1].strip().splitlines()[0].rstrip(".")
    is_text = isinstance(error, InterpolationResolutionError) or re.search("template|init|lexicon|context", text)
    return " ".join([*(f"{key}:" for key in keys[:1]), f"{cause_line}.", *([QUOTING] if is_text else [])])


def main() -> None:
    debugging = "HYDRA_FULL_ERROR" in os.environ
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach the handler below
    register_schema()
    try:
        hydra.main(str(conf_folder()), "config", version_base="1.3")(task)()
    except KeyboardInterrupt:
        print("\nStopped. To go on, run the same command with resume=true and this run's out.", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        message = explain(error)
        if message is None or debugging:
            raise
        sys.exit(f"Error: {message}")
