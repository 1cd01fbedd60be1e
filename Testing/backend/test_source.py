"""Faults that only the source shows reliably."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_array_views_an_image_that_nothing_holds():
    """SimpleITK frees such an image at once. Small ones seem to work, and large ones crash."""
    views = [
        (path, node)
        for folder in ("src", "INRRegistration", "MRUSBrainShift")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "GetArrayViewFromImage"
    ]
    made_in_place = ast.Call, ast.BinOp, ast.Compare, ast.UnaryOp
    assert views
    assert [f"{path}:{node.lineno}" for path, node in views if isinstance(node.args[0], made_in_place)] == []
