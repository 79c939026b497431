"""The examples in the user's manual, which assert what they claim."""

import re
from pathlib import Path

import pytest

import simdpool

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_api_examples_run_in_order():
    names = {}
    for code in examples("api.md"):
        exec(code, names)
    assert names["sp"] is simdpool


def test_the_api_page_covers_every_public_name():
    quoted = re.findall(r"`(?:with )?(\w+)", (DOCS / "api.md").read_text())
    assert not set(simdpool.__all__) - set(quoted)


@pytest.mark.integration
@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page}-{number}")
        for page in ("adapters.md", "migrating.md")
        for number, code in enumerate(examples(page))
    ],
)
def test_an_example_with_another_package_runs(code):
    for package in re.findall(r"^(?:import|from) (?!simdpool)(\w+)", code, re.MULTILINE):
        pytest.importorskip(package)
    exec(code, {"__name__": "example"})
