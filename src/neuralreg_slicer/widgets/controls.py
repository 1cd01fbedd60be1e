"""Single controls, set up the way every panel wants them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import Cancelled, InputError
from neuralreg.report.charts import Chart
from neuralreg_slicer.errors import SetupError, WorkerError
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.scene import STORE_CLASS

type Widget = Any
"""A PythonQt widget or layout."""
ROW_HEIGHT = 22
ROWS_IN_SIGHT = 5
CHART_WIDTH = 400
PRESSED_STYLE = "QPushButton { background-color: #1f5fa6; color: white }"


def name(prefix: str, **controls: Widget) -> None:
    """Give each control the object name PREFIX_KEYWORD, by which a script can find it."""
    for keyword, control in controls.items():
        control.objectName = f"{prefix}_{keyword}"


def let_shrink(control: Widget) -> None:
    """Keep a long name in a control from widening the panel."""
    control.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)


def plain_label() -> Widget:
    """A label for messages. They quote node names, which a label would otherwise read as HTML."""
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.PlainText)
    label.wordWrap = True
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    show_text(label, "")
    return label


def show_text(label: Widget, text: str, verdict: str = "") -> None:
    """With a `verdict`, on a banner of its colour, which reads alike in the light and the dark style."""
    style = f"background: rgb{VERDICT_RGB[verdict]}; color: white; font-weight: bold; padding: 4px" if verdict else ""
    if label.styleSheet != (style := style and f"QLabel {{ {style} }}"):
        label.styleSheet = style
    label.text = text
    label.visible = bool(text)


def show_error(label: Widget, error: Exception) -> None:
    text = str(error)
    if not isinstance(error, Cancelled | InputError | OSError | SetupError | WorkerError):
        logging.error("Unexpected error", exc_info=error)
        text = _("Something went wrong: {cause}. Slicer's error log has the details.").format(cause=repr(error))
    show_text(label, text, "failed")


@contextmanager
def reporting_to(label: Widget) -> Iterator[None]:
    """Run a button's work under a wait cursor. An error ends it, and is shown in the label."""
    show_text(label, "")
    try:
        with slicer.util.WaitCursor():
            yield
    except Exception as error:
        show_error(label, error)


def show_chart(label: Widget, chart: Chart | None) -> None:
    """Draw a chart as the reports do."""
    label.visible = chart is not None
    if chart and (svg := chart.svg()) != label.property("svg"):
        pixmap = qt.QPixmap()
        pixmap.loadFromData(qt.QByteArray(svg.encode()))
        label.setProperty("svg", svg)
        label.setPixmap(pixmap)


def button(text: str, tool_tip: str, on_click: Callable[[], object]) -> Widget:
    control = qt.QPushButton(text)
    control.toolTip = tool_tip
    control.connect("clicked()", on_click)
    return control


def show_pressed(control: Widget, pressed: bool) -> None:
    """In colour, because the dark style hardly tells a pressed button from the others."""
    control.checkable, control.checked = True, pressed
    if control.styleSheet != (style := PRESSED_STYLE if pressed else ""):
        control.styleSheet = style


def add_key(control: Widget, key: str, on_press: Callable[[], None]) -> None:
    """The key works while the control is in sight and enabled. Qt gives it to a text field first."""
    shortcut = qt.QShortcut(qt.QKeySequence(key), control)
    shortcut.autoRepeat = False
    shortcut.connect("activated()", on_press)


def with_key(title: str, key: str) -> str:
    return _("{title} ({key})").format(title=title, key=key)


def check_box(text: str, tool_tip: str) -> Widget:
    control = qt.QCheckBox(text)
    control.toolTip = tool_tip
    return control


def choice(titles: Mapping[Any, str]) -> Widget:
    """A drop-down list of the titles. Its `currentData` is the chosen key, as a string."""
    control = qt.QComboBox()
    let_shrink(control)
    for value, title in titles.items():
        control.addItem(title, str(value))
    return control


def slider(suffix: str, on_change: Callable[[float], None]) -> Widget:
    control = ctk.ctkSliderWidget()
    control.minimum, control.maximum = 0.0, 1.0
    control.decimals = 2
    control.singleStep = 0.05
    control.pageStep = 0.25
    control.suffix = suffix
    control.connect("valueChanged(double)", on_change)
    return control


def node_selector(node_classes: Sequence[str], subclasses: bool = True, several: bool = False) -> Widget:
    """A selector that never picks, makes or deletes a node by itself, as long as `ChoiceGuard` watches it."""
    selector = slicer.qMRMLCheckableNodeComboBox() if several else slicer.qMRMLNodeComboBox()
    selector.nodeTypes = list(node_classes)
    selector.showChildNodeTypes = subclasses
    selector.noneEnabled = not several
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    let_shrink(selector)
    return selector


def volume_selector() -> Widget:
    """Ultrasound is often stored as grey RGB. Label maps are left out."""
    return node_selector(["vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode"], subclasses=False)


def result_selector(attribute: str, value: str) -> Widget:
    selector = node_selector([STORE_CLASS])
    selector.addAttribute(STORE_CLASS, attribute, value)
    selector.showHidden = True
    return selector


def table(titles: Sequence[str], tool_tip: str, on_click: Callable[[int], None], narrow: Sequence[int] = ()) -> Widget:
    """A read-only table. `on_click` gets the row. The `narrow` columns are only as wide as their texts."""
    control = qt.QTableWidget(0, len(titles))
    control.toolTip = tool_tip
    control.setHorizontalHeaderLabels(list(titles))
    control.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
    for column in narrow:
        control.horizontalHeader().setSectionResizeMode(column, qt.QHeaderView.ResizeToContents)
    control.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
    control.verticalHeader().setVisible(False)
    control.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    control.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    control.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    control.connect("cellClicked(int,int)", lambda row, column: on_click(row))
    return control


def show_rows(control: Widget, rows: Sequence[Sequence[str]], shown: Sequence[Sequence[str]] = ()) -> None:
    """`shown` is what the table holds now. Rows that stay the same are skipped."""
    control.setRowCount(len(rows))
    for row, texts in enumerate(rows):
        if row >= len(shown) or texts != shown[row]:
            for column, text in enumerate(texts):
                control.setItem(row, column, qt.QTableWidgetItem(text))
    control.setFixedHeight(ROW_HEIGHT * (min(len(rows), ROWS_IN_SIGHT) + 1) + 8)
    control.visible = bool(rows)
