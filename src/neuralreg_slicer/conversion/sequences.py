"""Sequences, their browsers, and the proxy nodes that show the current frame."""

import slicer

from neuralreg_slicer.scene import Node, add_node

SEQUENCE_CLASS = "vtkMRMLSequenceNode"


def index_values(sequence: Node) -> list[str]:
    return [sequence.GetNthIndexValue(n) for n in range(sequence.GetNumberOfDataNodes())]


def items(sequence: Node) -> list[Node]:
    return list(map(sequence.GetNthDataNode, range(sequence.GetNumberOfDataNodes())))


def browser_of(sequence: Node) -> Node | None:
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)


def browser_driving(node: Node) -> Node | None:
    """The browser whose proxy this node is."""
    return slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(node)


def proxy_of(sequence: Node | None) -> Node | None:
    browser = sequence and browser_of(sequence)
    return browser and browser.GetProxyNode(sequence)


def shown_item(sequence: Node) -> int:
    """The number of the item that the browser stands at, or -1 if the sequence has none there."""
    browser = browser_of(sequence)
    if browser is None or not 0 <= browser.GetSelectedItemNumber() < browser.GetNumberOfItems():
        return -1
    value = browser.GetMasterSequenceNode().GetNthIndexValue(browser.GetSelectedItemNumber())
    return sequence.GetItemNumberFromIndexValue(value)


def add_browser(sequence: Node) -> Node:
    browser = add_node("vtkMRMLSequenceBrowserNode", sequence.GetName())
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    return browser


def add_indexed_like(model: Node) -> Node:
    sequence = add_node(SEQUENCE_CLASS, "")
    sequence.SetIndexName(model.GetIndexName())
    sequence.SetIndexUnit(model.GetIndexUnit())
    sequence.SetIndexType(model.GetIndexType())
    sequence.SetNumericIndexValueTolerance(model.GetNumericIndexValueTolerance())
    return sequence


def play_in_step(browser: Node, sequence: Node, proxy: Node) -> None:
    """The sequence must have an item, or Slicer logs errors."""
    with slicer.util.NodeModify(browser):
        browser.AddSynchronizedSequenceNodeID(sequence.GetID())
        browser.AddProxyNode(proxy, sequence, False)
        browser.SetSaveChanges(sequence, False)
        # Slicer's default fills a missing frame with its neighbour.
        browser.SetMissingItemMode(sequence, browser.MissingItemSetToDefault)


def put(sequence: Node, item: Node, value: str, order: list[str]) -> None:
    """Store a copy of the item. Slicer sorts by a numeric index only, and frames do not finish in `order`."""
    with slicer.util.NodeModify(sequence):
        sequence.SetDataNodeAtValue(item, value)
        for later in order[order.index(value) + 1 :] if sequence.GetIndexType() == sequence.TextIndex else ():
            if moved := sequence.GetDataNodeAtValue(later):
                sequence.RemoveDataNodeAtValue(later)
                sequence.SetDataNodeAtValue(moved, later)
