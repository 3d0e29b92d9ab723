"""The import rules, and the examples in the docs and notebooks."""

import ast
import re
import sys

import pytest
from conftest import ROOT
from laws import CAUSAL, TINY, assert_means, summary

import pipeline


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {*names, *(node.module for node in nodes if isinstance(node, ast.ImportFrom))}


def test_import_rules():
    for path in (ROOT / "samplers").rglob("*.py"):
        banned = ("pipeline", "hydra", "omegaconf", "pandas", "pyarrow")
        banned += () if path.parent.name == "lm" else ("torch", "transformers", "samplers.lm", "pathlib")
        assert not [name for name in imports(path) if name.startswith(banned)], path
    for path in [*(ROOT / "pipeline/report").glob("*.py"), *(ROOT / "pipeline").glob("diagnose*.py")]:
        assert not [name for name in imports(path) if name.startswith(("torch", "samplers.lm", "samplers.targets"))], (
            path
        )


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_own_model():
    names = {}
    exec(next(block for block in python_blocks("README.md") if "Conditionals" in block), names)
    for draws in (names["gibbs"], names["mh"]):
        assert_means(draws[..., 0] * draws[..., 1], 0.8)
        assert_means(draws**2, 1)


def test_the_examples_of_extending(cli, write, tmp_path):
    own_stage, *others = python_blocks("docs/extending.md")
    (tmp_path / "my-conf/experiment").mkdir(parents=True)
    write("model.py", own_stage)
    write(
        "my-conf/experiment/mine.yaml",
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1],
    )
    assert cli("--config-dir", "my-conf", "experiment=mine", "out=mine") is None
    assert summary(tmp_path / "mine", "custom").verdict == "mixed"
    found = pipeline.load(tmp_path / "mine", "custom", "diagnostics").set_index("statistic").loc["product"]
    assert abs(found["mean"] - 0.8) < 5 * found.mcse
    for block in others:
        exec(block, {})


def test_every_config_key_is_documented():
    from pipeline.cli import known_keys

    page = (ROOT / "docs/config.md").read_text()
    assert not [key for key in known_keys() if f"`{key.split('.')[-1]}`" not in page]


@pytest.mark.parametrize("name", ["classical", "sentences", "sweep"])
def test_notebooks(name, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
    parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += f"\nSWEEPS, MODEL, CAUSAL_MODEL = 12, {TINY!r}, {CAUSAL!r}"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", ()) for cell in notebook.cells for output in cell.get("outputs", ()))
