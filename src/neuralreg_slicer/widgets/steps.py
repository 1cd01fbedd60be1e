"""The panel's three steps, of which one shows at a time."""

from enum import IntEnum

import qt
from slicer.i18n import tr as _

from neuralreg_slicer.widgets import layouts
from neuralreg_slicer.widgets.controls import Widget

WIDTH_IN_LINES = 24


class Step(IntEnum):
    REGISTER = 0
    REVIEW = 1
    USE = 2


class Steps:
    """A bar of tabs. The parts below it go into `layout`."""

    def __init__(self, parent: Widget) -> None:
        self.layout = layouts.column(parent)
        self._parts: list[tuple[Widget, tuple[Step, ...]]] = []
        # Slicer widens its dock to whatever a panel asks for, so this one always asks for the same.
        root = self.layout.parentWidget()
        root.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Expanding)
        root.minimumWidth = WIDTH_IN_LINES * root.fontMetrics().height()
        self.bar = qt.QTabBar()
        self.bar.objectName = "step"
        for title in (_("1. Register"), _("2. Review"), _("3. Use")):
            self.bar.addTab(title)
        self.bar.connect("currentChanged(int)", self._refresh)
        self.layout.addWidget(self.bar)

    @property
    def current(self) -> Step:
        return Step(self.bar.currentIndex)

    def go_to(self, step: Step) -> None:
        self.bar.currentIndex = int(step)

    def part(self, parent: Widget, *steps: Step) -> Widget:
        """Add a part to the layout `parent` that shows in these `steps` only, and return the part's layout."""
        layout = layouts.column(parent)
        self._parts.append((layout.parentWidget(), steps))
        self._refresh()
        return layout

    def _refresh(self) -> None:
        # Hide first: two steps at once would make the panel too tall for a moment, and shift the window.
        for part, steps in sorted(self._parts, key=lambda each: self.current in each[1]):
            part.visible = self.current in steps
