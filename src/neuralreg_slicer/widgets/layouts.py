"""Arranging controls. A form is a grid of titles and controls: Qt's form layout gives wrapped text a wrong height."""

import ctk
import qt

from neuralreg_slicer.widgets.controls import Widget

SPACING = 4
LEAST_SCROLLED_HEIGHT = 20


def column(parent: Widget) -> Widget:
    """Add a part to the layout `parent` that can be hidden as a whole, and return the part's layout."""
    parent.addWidget(part := qt.QWidget())
    return _tight(qt.QVBoxLayout(part))


def form_in(widget: Widget, margin: int = 0) -> Widget:
    form = _tight(qt.QGridLayout(widget), margin)
    form.setColumnStretch(1, 1)
    return form


def scrolled() -> tuple[Widget, Widget]:
    """An area that takes the height that its neighbours leave, so that they stay in sight, and the form in it."""
    area, page, content = qt.QScrollArea(), qt.QWidget(), qt.QWidget()
    layout = _tight(qt.QVBoxLayout(page))
    layout.addWidget(content)
    layout.addStretch(1)
    area.setWidget(page)
    area.widgetResizable, area.minimumHeight = True, LEAST_SCROLLED_HEIGHT
    area.setFrameShape(qt.QFrame.NoFrame)
    area.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
    return area, form_in(content, SPACING)


def scrolled_form(layout: Widget) -> Widget:
    area, form = scrolled()
    layout.addWidget(area, 1)
    return form


def tab(tabs: Widget, title: str) -> Widget:
    """Add a page to a tab widget, and return the form on it."""
    area, form = scrolled()
    tabs.addTab(area, title)
    return form


def section(form: Widget, title: str, collapsed: bool = True) -> Widget:
    """Add a collapsible section to a form, and return the form inside it."""
    box = ctk.ctkCollapsibleButton()
    box.text, box.collapsedHeight = title, 0
    inner = form_in(box, SPACING)
    box.collapsed = collapsed
    add_wide(form, box)
    return inner


def part(form: Widget) -> Widget:
    """Add a part to a form that can be hidden as a whole, and return the form inside it."""
    add_wide(form, widget := qt.QWidget())
    return form_in(widget)


def add_row(form: Widget, title: str, control: Widget, tool_tip: str) -> Widget:
    """Add a titled row to a form, and return its control."""
    label, row = qt.QLabel(title), form.rowCount()
    label.toolTip = control.toolTip = tool_tip
    form.addWidget(label, row, 0)
    form.addWidget(control, row, 1)
    return control


def align_titles(*forms: Widget) -> None:
    """Give forms that lie above each other one width of titles."""
    titles = [form.itemAt(n).widget() for form in forms for n in range(form.count())]
    width = max(title.sizeHint.width() for title in titles if isinstance(title, qt.QLabel))
    for form in forms:
        form.setColumnMinimumWidth(0, width)


def add_wide(form: Widget, *controls: Widget) -> None:
    """Add each control as a row without a title."""
    for control in controls:
        form.addWidget(control, form.rowCount(), 0, 1, 2)


def stack(layout: Widget, *controls: Widget) -> None:
    for control in controls:
        layout.addWidget(control)


def side_by_side(*controls: Widget, stretch: tuple[int, ...] = ()) -> Widget:
    """A row of controls. They share its width equally, or in the proportions of `stretch`."""
    row = qt.QWidget()
    layout = _tight(qt.QHBoxLayout(row))
    for control, share in zip(controls, stretch or [1] * len(controls), strict=True):
        layout.addWidget(control, share)
    return row


def grid(columns: int, *controls: Widget) -> Widget:
    """Controls in columns of equal width. The last one fills its row."""
    box = qt.QWidget()
    layout = _tight(qt.QGridLayout(box))
    for number, control in enumerate(controls):
        row, place = divmod(number, columns)
        layout.addWidget(control, row, place, 1, columns - place if control is controls[-1] else 1)
        layout.setColumnStretch(place, 1)
    return box


def _tight(layout: Widget, margin: int = 0) -> Widget:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(SPACING)
    return layout
