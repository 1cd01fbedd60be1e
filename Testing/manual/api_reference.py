"""Write docs/reference/api.md from the docstrings: `python Testing/manual/api_reference.py`."""

import ast
import inspect
import itertools
import re
from collections import defaultdict
from enum import Enum
from functools import cached_property
from pathlib import Path

import neuralreg
from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality.review import Review
from neuralreg.results.carrying.points import CarriedPoints
from neuralreg.workflows.accumulation import AccumulatedDose
from neuralreg.workflows.cohort.summary import CaseSummary
from neuralreg.workflows.series.folder import FrameSummary
from neuralreg.workflows.series.motion import StructureMotion
from neuralreg.workflows.series.tracks import Tracks

PAGE = Path(__file__).parents[2] / "docs/reference/api.md"
OPENING = """# Python API

<!-- Written from the docstrings by Testing/manual/api_reference.py. Edit those, and run it again. -->

The functions and types are in `neuralreg`. Every input is a path or an object: a `SimpleITK.Image`, a
`SimpleITK.Transform` or `Landmarks`. None is changed. Torch is imported only when the first fit starts.
[Commands](commands.md#how-a-run-ends) lists the exceptions."""
RETURNED_TYPES = (
    FrameSummary,
    Tracks,
    StructureMotion,
    CaseSummary,
    AccumulatedDose,
    CarriedPoints,
    LandmarkErrors,
    Review,
)
INTERNAL_MEMBERS = {"files", "figures", "grid", "has", "with_parts"}


def page():
    public = [getattr(neuralreg, name) for name in neuralreg.__all__]
    functions = [each for each in public if inspect.isfunction(each)]
    types = [*filter(inspect.isclass, public), *RETURNED_TYPES]
    parts = [OPENING, " · ".join(f"[{each.__name__}](#{each.__name__.lower()})" for each in functions + types)]
    parts.append("## Functions")
    for each in functions:
        parts += [f"### {each.__name__}", f"`{call(each.__name__, each)}`", prose(inspect.getdoc(each), each)]
    parts.append("## Types")
    for each in types:
        home = "" if each in public else f"In `{each.__module__}`."
        own = each.__doc__ if ast.get_docstring(definition(each)) else ""  # a dataclass makes one up
        parts += [f"### {each.__name__}", prose(inspect.cleandoc(own), each), home]
        if each is not neuralreg.DicomIdentity:  # whose methods serve only our own writers
            parts.append("\n".join(members(each)))
    return "\n\n".join(filter(None, parts)) + "\n"


def call(name, function):
    """How it is called, without its optional parameters."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    words = [each.name if each.default is each.empty else "..." for each in parameters]
    return f"{name}({', '.join(dict.fromkeys(words))})"


def prose(docstring, function, indent=""):
    """The docstring, with its `Args:` as a list that shows the `function`'s plain defaults."""

    def shown(name):
        default = getattr(inspect.signature(function).parameters.get(name), "default", None)
        default = default.value if isinstance(default, Enum) else default
        return f"{name}={default!r}" if isinstance(default, str | int | float) else name

    text, _, arguments = docstring.partition("Args:\n")
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    names_by_meaning = defaultdict(list)
    for name, meaning in entries:
        names_by_meaning[" ".join(meaning.split())].append(f"`{shown(name)}`")
    listed = [f"{indent}- {', '.join(names)}: {meaning}" for meaning, names in names_by_meaning.items()]
    if indent:
        return "\n".join([" ".join(text.split()), *listed])
    return "\n\n".join(filter(None, [text.strip(), "\n".join(listed)]))


def definition(cls):
    return ast.parse(inspect.getsource(cls)).body[0]


def members(cls):
    """A list item for each public attribute, property and method. Those that need no words share one."""
    plain = []
    for node, following in itertools.pairwise([*definition(cls).body, None]):
        if isinstance(node, ast.AnnAssign):
            name = shown = node.target.id
            text = following.value.value if isinstance(following, ast.Expr) else ""
            if not text and f" {name}: " in cls.__doc__.partition("Args:")[2]:
                continue
        elif isinstance(node, ast.FunctionDef):
            name, text = node.name, ast.get_docstring(node) or ""
            is_attribute = isinstance(vars(cls)[name], property | cached_property)
            shown = name if is_attribute else call(name, getattr(cls, name))
        else:
            continue
        if name.startswith("_") or name in INTERNAL_MEMBERS:
            continue
        if text:
            yield f"- `.{shown}`: {prose(text, getattr(cls, name, None), '  ')}"
        else:
            plain.append(f"`.{shown}`")
    if plain:
        yield f"- {', '.join(plain)}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
