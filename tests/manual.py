"""Running the examples of a Markdown page."""

import contextlib
import io
import re
import shutil
from pathlib import Path

import polars as pl

ROOT = Path(__file__).parents[1]
_FILES = "docs/examples"
"""Examples read these as they would in a clone."""
_EXAMPLE = re.compile(
    r"^```python\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```\n)?", re.MULTILINE
)


def run_examples(page, **names):
    """Each example's printed output, and the output that the page shows below it."""
    if not Path(_FILES).exists():
        shutil.copytree(ROOT / _FILES, _FILES)
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True
    ):
        pl.Config(float_precision=3, tbl_width_chars=120, fmt_str_lengths=60, tbl_rows=20, tbl_cols=12)
        for code, shown in _EXAMPLE.findall(page.read_text(encoding="utf-8")):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(code, str(page), "exec"), names)
            yield printed.getvalue(), shown
