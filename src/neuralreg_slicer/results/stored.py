"""What the results of a pair and of a series share. Each is one node, which refers to all its inputs and outputs."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.scene import FORMAT_VERSION, Node, id_of, newer_format, nodes_with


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


def unused_name(first_choice: str, is_taken: Callable[[str], object]) -> str:
    numbered = (f"{first_choice} ({number})" for number in itertools.count(2))
    return next(itertools.filterfalse(is_taken, itertools.chain([first_choice], numbered)))
