"""The manual's examples run and print what it shows, and it lists what exists."""

import re
import subprocess
import sys

import pytest
from manual import ROOT, run_examples

import polars_agrel as agrel
from polars_agrel._base import size_limits

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if "```python" in page.read_text("utf-8") and page.name != "spark.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for printed, shown in run_examples(page):
        assert printed == shown


def test_the_readmes_first_command():
    script = ROOT / "docs/examples/per_site.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    rows = [line.replace("|", " ").split() for line in printed.splitlines()]
    assert ["Winnipeg", "0.2079"] in [row[:2] for row in rows]
    assert ["Orleans", "0.2965"] in [row[1:3] for row in rows]


def test_every_statistic_and_limit_is_listed():
    pages = ("statistics.md", "input.md", "shapes.md", "pipelines.md", "spark.md")
    listed = "".join((ROOT / "docs" / name).read_text("utf-8") for name in pages)
    assert [name for name in agrel.__all__ if f"`{name}" not in listed] == []
    shown = set(
        re.findall(r"\d(?:[\d,]*\d)?", (ROOT / "docs/input.md").read_text("utf-8").split("## Limits")[1])
    )
    limits = [limit for limit in vars(size_limits).values() if isinstance(limit, size_limits.Limit)]
    assert [limit for limit in limits if f"{limit.most:,}" not in shown] == []
