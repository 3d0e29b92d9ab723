"""The command: Hydra on the outside, short messages for bad input."""

import os
import re
import secrets
import sys
import time
from dataclasses import asdict
from pathlib import Path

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
    config = OmegaConf.to_object(OmegaConf.merge(Config, cfg))  # the merge refuses keys added with +
    assert isinstance(config, Config)
    return config


def _known_keys() -> list[str]:
    top = asdict(Config())
    return [*top, *(f"{name}.{key}" for name, part in top.items() if isinstance(part, dict) for key in part)]


def explain(error: BaseException) -> str | None:
    """A short message for an error that bad input or the machine caused; None for a fault of ours."""
    from samplers.errors import InputError, unknown

    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer chains or a smaller model; what was saved is kept."
    if isinstance(error, OSError):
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
        return str(
            unknown("key", (re.findall(r"Could not override '(.*?)'", text) or keys)[0], _known_keys())
        )
    if options := re.search(r"Could not find '(\w+)/(.*)'\s+Available options in .*:\n((?:\t.*\n)+)", text):
        return str(unknown(options[1], options[2], options[3].split()))
    last = str(next(c for c in reversed(causes) if isinstance(c, HydraException | OmegaConfBaseException)))
    is_text = isinstance(error, InterpolationResolutionError) or re.search(
        "template|init|lexicon|context", text
    )
    return f"{keys[0] + ': ' if keys else ''}{last.strip().splitlines()[0].rstrip('.')}. {QUOTING if is_text else ''}".strip()


def main() -> None:
    debugging = "HYDRA_FULL_ERROR" in os.environ
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach the handler below
    register_schema()
    try:
        hydra.main(str(conf_folder()), "config", version_base="1.3")(task)()
    except KeyboardInterrupt:
        print(
            "\nStopped. To go on, run the same command with resume=true and this run's out.", file=sys.stderr
        )
        sys.exit(130)
    except Exception as error:
        message = explain(error)
        if message is None or debugging:
            raise
        sys.exit(f"Error: {message}")
