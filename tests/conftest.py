import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def data():
    """Public benchmark files, which are other people's and are not in the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the pipeline in this process, without the report, and return the folder."""
    from hydra import compose, initialize_config_dir

    from pipeline import cli
    from pipeline import run as runner

    def go(*overrides, out=None, report=False):
        out = out or tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        cli.register_schema()
        with initialize_config_dir(str(cli.conf_folder()), version_base="1.3"), monkeypatch.context() as patch:
            if not report:
                patch.setattr("pipeline.report.page.write_report", lambda folder: folder)
            runner.run(cli.to_config(compose("config", list(map(str, overrides)))), out)
        return out

    return go


@pytest.fixture
def command(tmp_path):
    """Run `python -m pipeline` in an empty folder, as a user would."""

    def go(*arguments, wait=True, module="pipeline", python=(), **options):
        line = [sys.executable, *python, "-m", module, *map(str, arguments)]
        options |= {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "text": True}
        if wait:
            return subprocess.run(line, capture_output=True, timeout=400, **options)
        return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)

    return go


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command's `main` in this process. Returns its message if it failed, else None."""
    from pipeline.cli import main

    def go(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["pipeline", *map(str, arguments)])
        try:
            main()
        except SystemExit as stop:
            return stop.code or None
        finally:
            os.environ.pop("HYDRA_FULL_ERROR", None)

    return go


@pytest.fixture
def write(tmp_path):
    def go(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path / name)

    return go
