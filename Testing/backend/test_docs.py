"""The manual's links lead somewhere, its self-contained examples run, and its API reference is current."""

import re

import pytest

from manual import api_reference
from manual.examples import CHECKOUT, PAGES, blocks, name_of


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=name_of)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["two-scans.md", "brain-shift.md", "reference/series.md"])
def test_python_example(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = [text for language, text in blocks(CHECKOUT / "docs" / page) if language == "python"]
    names = {}
    exec(example, names)
    assert names["result"].verdict == "ok"


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.page(), "Run Testing/manual/api_reference.py"
