"""What the results of a pair and of a series share. Each is one node, which refers to all its inputs and outputs."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.results.folders import put_beside
from neuralreg_slicer.scene import FORMAT_VERSION, Node, id_of, newer_format, nodes_with, references

OWNED_ROLE = "owned"
RUN_ATTRIBUTE = "NeuralRegistration.Run"
"""The number of a run that the user gave no name."""


@dataclass(frozen=True)
class SceneResult:
    """It keeps nothing outside its node, so it is saved with the scene. An absent or deleted output is None."""

    ATTRIBUTE: ClassVar[str]
    """Marks the nodes of this kind of result."""
    node: Node

    @classmethod
    def in_scene(cls) -> list[Self]:
        """The results of this kind, oldest first."""
        refuse_newer_scene()
        return list(map(cls, nodes_with(cls.ATTRIBUTE)))

    def get(self, role: str) -> Node:
        """An output, or an input by its keyword; None if there is none."""
        return self.node.GetNodeReference(str(role))

    def set(self, role: str, node: Node | None) -> None:
        self.node.SetNodeReferenceID(str(role), id_of(node))

    def own(self, node: Node, part: str) -> Node:
        """Make a node one of the run's: it is named after it, lies in its folder and is deleted with it."""
        node.SetName(unused_name(self.name_for(part), lambda name: _is_name_taken(name, node)))
        put_beside(node, self.owned, self.name)
        self.node.AddNodeReferenceID(OWNED_ROLE, node.GetID())
        return node

    @property
    def owned(self) -> list[Node]:
        return list(filter(None, references(self.node, OWNED_ROLE)))

    def name_for(self, part: str) -> str:
        """Such as "Transform (run 2)". What a node is comes first, because Slicer cuts long names short."""
        if not (number := self.node.GetAttribute(RUN_ATTRIBUTE)):
            return f"{self.name}: {part}"
        name = _("{part} (run {number})").format(part=part[:1].upper() + part[1:], number=number)
        return marked(name, self.verdict)

    def recall(self, key: str) -> Any:
        """What `remember` stored, or None."""
        return json.loads(self.node.GetParameter(key) or "null")

    def remember(self, key: str, value: object) -> None:
        self.node.SetParameter(key, json.dumps(value))

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def verdict(self) -> str:
        raise NotImplementedError

    @property
    def reviewed_roles(self) -> list[str]:
        """A change to one of these nodes makes a reviewer's decision stale."""
        raise NotImplementedError


def node_property(role: str, meaning: str = "") -> Any:
    """A result's node under a name of Slicer's style, for the console."""
    return property(lambda result: result.get(role), doc=meaning)


def refuse_newer_scene() -> None:
    if version := newer_format():
        text = _(
            "This scene's registrations have format version {version}, and this release reads up to {known}. "
            "They were left unchanged. Update the extension, or close the scene."
        )
        raise InputError(text.format(version=version, known=FORMAT_VERSION))


def marked(name: str, verdict: str) -> str:
    """The name with the verdict before it, unless that is OK, so that it shows wherever the node does."""
    marks = {"review": _("REVIEW {name}"), "failed": _("FAILED {name}"), "pending": _("UNFINISHED {name}")}
    return name if verdict == "ok" else marks[verdict].format(name=name)


def name_and_number(name: str, subject: str) -> tuple[str, str | None]:
    """For a new run: the user's name for it, or else one made of the next free number and what it registers."""
    if name.strip():
        return name.strip(), None
    number = 1 + max((int(node.GetAttribute(RUN_ATTRIBUTE)) for node in nodes_with(RUN_ATTRIBUTE)), default=0)
    return _("Run {number}: {subject}").format(number=number, subject=subject), str(number)


def _is_name_taken(name: str, node: Node) -> bool:
    """Two nodes of one class and name would be saved to one file."""
    same_class = slicer.util.getNodesByClass(node.GetClassName())
    return any(other is not node and other.GetName() == name for other in same_class)


def unused_name(first_choice: str, is_taken: Callable[[str], object]) -> str:
    numbered = (f"{first_choice} ({number})" for number in itertools.count(2))
    return next(itertools.filterfalse(is_taken, itertools.chain([first_choice], numbered)))
