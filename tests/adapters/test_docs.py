"""The examples in the pages on adapters, which assert what they claim."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page in ("adapters.md", "migrating.md")
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code):
    for package in re.findall(r"^(?:import|from) (?!simdpool)(\w+)", code, re.MULTILINE):
        pytest.importorskip(package)
    exec(code, {"__name__": "example"})
