"""Sweeps: guard the folder before Hydra writes to it, let every job finish, and list the failures."""

import os
import sys
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf


def _swept_keys(config: DictConfig) -> list[str]:
    preset = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
    overrides = OverridesParser.create().parse_overrides([*preset, *config.hydra.overrides.task])
    swept = {override.key_or_group: override.is_sweep_override() for override in overrides}
    return [key for key in swept if swept[key]]


class SweepCallback(Callback):
    """Hydra turns a callback's errors into warnings, so these methods exit instead of raising."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from pipeline.cli import explain

        self._held = ExitStack()
        try:
            self._claim(config)
        except Exception as error:
            sys.exit(f"Error: {explain(error) or traceback.format_exc()}")

    def _claim(self, config: DictConfig) -> None:
        from pipeline import store
        from samplers.errors import InputError

        out, keys = Path(config.out), _swept_keys(config)
        if "out" in keys or config.out.startswith("~"):
            raise InputError("A sweep needs one out, given as a path without ~.")
        # Jobs are composed only later, so a sweep with a mistyped value claims a folder but stores no job.
        if not ((out / "sweep.json").exists() and not any(out.glob("[0-9]*"))):
            store.check_unclaimed(out, "sweep.json", config.resume)
            if (out / "sweep.json").exists() and (before := store.read_record(out / "sweep.json")["keys"]) != keys:
                raise InputError(f"Cannot resume {out}: it swept {before}, not {keys}.")
        self._held.enter_context(store.locked(out))
        store.write_record(out / "sweep.json", {"keys": keys})
        if "RayLauncher" in config.hydra.launcher._target_:
            from pipeline.workers import start_ray

            start_ray(config.ray_address or config.hydra.launcher.ray.init.get("address"))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # launchers pickle their callbacks, and the lock stays here

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        from pipeline import terminal
        from pipeline.report.page import write_report
        from pipeline.results import jobs

        with self._held:
            terminal.show_report(write_report(Path(config.out)))
        failed = [job for job in jobs(Path(config.out)) if job.error]
        if failed:
            lines = [f"  {job.folder} ({job.label}): {job.error}" for job in failed]
            sys.exit("\n".join([f"{len(failed)} of the sweep's jobs failed:", *lines]))


def run_job(cfg: DictConfig, hydra: Any) -> None:
    from pipeline import run, store
    from pipeline.cli import explain, to_config

    folder = Path(hydra.runtime.output_dir)
    if "submitit" in hydra.launcher._target_:  # joblib and Ray set this themselves
        os.environ.setdefault("OMP_NUM_THREADS", str(hydra.launcher.cpus_per_task or 1))
    raw: Any = OmegaConf.to_container(cfg)
    keys = store.read_record(folder.parent / "sweep.json")["keys"]
    job = {"values": {key: hydra.runtime.choices.get(key) or _lookup(raw, key) for key in keys}}
    (folder / "error.txt").unlink(missing_ok=True)
    if not (folder / "run.json").exists():
        (folder / "config.yaml").unlink(missing_ok=True)  # left by a refusal
        store.write_record(folder / "job.json", job)
    try:
        run.run(to_config(cfg), folder)
        store.write_record(folder / "job.json", job)  # a resumed job may have a new length
    except Exception as error:
        message = explain(error) or f"{error!r}\n{traceback.format_exc()}"
        if not (folder / "config.yaml").exists():
            run.write_config(folder, raw)
        store.write_text(folder / "error.txt", message + "\n")


def _lookup(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, dict) else None
    return config
