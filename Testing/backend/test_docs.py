"""The manual's links lead somewhere, and its self-contained examples run."""

import re

import pytest

from manual.examples import CHECKOUT, PAGES, blocks, name_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=name_of)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", ["two-scans.md", "brain-shift.md", "reference/series.md"])
def test_python_example(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = [text for language, text in blocks(CHECKOUT / "docs" / page) if language == "python"]
    names = {}
    exec(example, names)
    assert names["result"].verdict == "ok"
