"""The review's one-click views, and the list of doubtful places."""

from collections.abc import Callable
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.quality import wording
from neuralreg.quality.record import UncertainRegion
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import overlay, own_view, screen, views
from neuralreg_slicer.review.doubtful import go_to_next_doubtful
from neuralreg_slicer.review.views import COMPARISONS, MAPS, View
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.reviewing.review_box import NEXT_KEY

FLICKER_MS = 600
FLICKER_KEY = "K"
COLUMNS = 4
FIRST_VIEWS = (
    *(View.FUSION, View.CHECKERBOARD, View.FLICKER, View.DIFFERENCE),
    *(View.ERROR_BOUND, View.UNCERTAINTY, View.VOLUME_CHANGE, View.GRID),
)


class ViewBox:
    """The buttons go into `layout`, the view's explanation into the form `summary`, and the rest into `maps`.

    `on_error` is called when an error has taken the place of the explanation.
    """

    def __init__(self, layout: Widget, summary: Widget, maps: Widget, on_error: Callable[[], None]) -> None:
        self._on_error = on_error
        self._result: PairResult | None = None
        self._is_refreshing = False
        self.before_button = controls.button(
            _("Before"), _("Compare the images as they were."), partial(self._compare, True)
        )
        self.after_button = controls.button(
            _("After"), _("Compare the images as aligned."), partial(self._compare, False)
        )
        self.leave_button = controls.button(
            _("Leave review"), _("Give the slice views back as you had them."), screen.leave
        )
        tool_tip = _("Go to the next doubtful place, or else to where the error bound is highest.")
        self.next_button = controls.button(controls.with_key(_("Next doubt"), NEXT_KEY), tool_tip, self._go_to_next)
        self.buttons = {
            view: controls.button("", _("Show this in the slice views."), partial(self._show, view)) for view in View
        }
        views_in_order = dict.fromkeys([View.SIDE_BY_SIDE, *FIRST_VIEWS, *View])
        side_by_side, *others = (self.buttons[view] for view in views_in_order)
        first_row = self.before_button, self.after_button, side_by_side, self.next_button
        layout.addWidget(layouts.grid(COLUMNS, *first_row, *others, self.leave_button))
        self._view_before_flicker = View.FUSION
        controls.add_key(self.next_button, NEXT_KEY, self._go_to_next)
        controls.add_key(self.buttons[View.FLICKER], FLICKER_KEY, self._switch_flicker)
        self.explanation_label = controls.plain_label()
        layouts.add_wide(summary, self.explanation_label)
        self.opacity_slider = layouts.add_row(
            maps, _("Opacity:"), controls.slider("", self._set_opacity), _("How strongly a map covers the image.")
        )
        tool_tip = _("Colour only where the error bound or the uncertainty is at least this.")
        slider = controls.slider(_(" mm"), self._set_threshold)
        self.threshold_slider = layouts.add_row(maps, _("Threshold:"), slider, tool_tip)
        titles = _("Doubtful place"), _("Error bound"), _("Size")
        self.regions = controls.table(titles, _("Click a place to go there."), self._go_to_region, narrow=(1, 2))
        self.regions_label = controls.plain_label()
        layouts.add_wide(maps, self.regions, self.regions_label)
        controls.name("view", before=self.before_button, after=self.after_button, leave=self.leave_button)
        controls.name("view", next=self.next_button, explanation=self.explanation_label, regions=self.regions)
        controls.name("view", opacity=self.opacity_slider, threshold=self.threshold_slider)
        controls.name("view", **{str(view): button for view, button in self.buttons.items()})
        self.flicker_timer = qt.QTimer()
        self.flicker_timer.setInterval(FLICKER_MS)
        self.flicker_timer.connect("timeout()", screen.flick)

    @property
    def shown(self) -> screen.Shown | None:
        """What the slice views show, if that is this box's result."""
        shown = screen.shown()
        return shown if shown and shown.result == self._result else None

    def set_result(self, result: PairResult | None) -> None:
        self._result = result
        shown, titles = self.shown, views.titles(result)
        for view, button in self.buttons.items():
            button.text = controls.with_key(titles[view], FLICKER_KEY) if view is View.FLICKER else titles[view]
            button.enabled = result is not None and views.is_offered(result, view)
            controls.show_pressed(button, shown is not None and shown.view is view)
        side_shown = shown.before if shown and shown.view not in (View.FIXED, View.SIDE_BY_SIDE) else None
        for button, before in ((self.before_button, True), (self.after_button, False)):
            button.enabled = result is not None
            controls.show_pressed(button, before == side_shown)
        self.leave_button.enabled = own_view.memory() is not None
        controls.show_text(
            self.explanation_label, views.explanation(shown.result, shown.view, shown.before) if shown else ""
        )
        if not (shown and shown.view is View.FLICKER):
            self.flicker_timer.stop()
        elif not self.flicker_timer.isActive():
            self.flicker_timer.start()
        self._refresh_sliders(shown)
        voxel_mm = result.record["qc"].get("voxel_mm") if result else None
        rows = [
            (
                each.get("where") or wording.describe_position(each["position_mm"]),
                wording.filled_for("{error_bound_mm:.1f} mm", each, voxel_mm),
                wording.volume(each["volume_ml"]),
            )
            for each in self._regions()
        ]
        controls.show_rows(self.regions, rows)
        self.next_button.enabled = bool(rows or (result and result.errorBoundVolume))
        controls.show_text(
            self.regions_label, _("No single place stands out as doubtful.") if result and not rows else ""
        )

    def show_comparison(self) -> None:
        """Turn to a view that shows the landmark pairs, unless this is one."""
        if not (self.shown and self.shown.view in COMPARISONS):
            self._show(View.FUSION)

    def show_image(self, view: View) -> None:
        """Show the fixed or the aligned image alone, to click on."""
        self._try_to_show(view, before=False)

    def _regions(self) -> list[UncertainRegion]:
        return (self._result.record["qc"].get("uncertain_regions") or []) if self._result else []

    def _go_to_region(self, row: int) -> None:
        if not self.shown:
            self._show(View.ERROR_BOUND)
        screen.point_out(self._regions()[row]["position_mm"])

    def _go_to_next(self) -> None:
        assert self._result
        if (row := go_to_next_doubtful(self._result)) is not None:
            self.regions.selectRow(row)

    def _switch_flicker(self) -> None:
        if (shown := self.shown) and shown.view is View.FLICKER:
            return self._show(self._view_before_flicker)
        self._view_before_flicker = shown.view if shown else View.FUSION
        self._show(View.FLICKER)

    def _compare(self, before: bool) -> None:
        view = self.shown and self.shown.view
        self._try_to_show(view if view in COMPARISONS and view is not View.SIDE_BY_SIDE else View.FUSION, before)

    def _show(self, view: View) -> None:
        self._try_to_show(view, before=bool(self.shown and self.shown.before))

    def _try_to_show(self, view: View, before: bool) -> None:
        assert self._result
        try:
            with slicer.util.WaitCursor():
                screen.show(self._result, view, before)
        except InputError as error:
            self.set_result(self._result)
            controls.show_error(self.explanation_label, error)
            self._on_error()

    def _refresh_sliders(self, shown: screen.Shown | None) -> None:
        display = self._map_display()
        self.threshold_slider.enabled = display is not None
        self.opacity_slider.enabled = display is not None or (shown is not None and shown.view is View.VOLUME_CHANGE)
        self._is_refreshing = True
        if shown:
            self.opacity_slider.value = overlay.opacity(shown.result)
        if display:
            self.threshold_slider.maximum = top_mm = display.GetWindowLevelMax()
            self.threshold_slider.singleStep = min(0.05, top_mm / 25)
            self.threshold_slider.value = display.GetLowerThreshold()
        self._is_refreshing = False

    def _map_display(self) -> Widget | None:
        shown = self.shown
        volume = shown.result.get(shown.view) if shown and shown.view in MAPS else None
        return volume.GetDisplayNode() if volume else None

    def _set_opacity(self, value: float) -> None:
        if (shown := self.shown) and not self._is_refreshing:
            shown.result.remember("opacity", value)
            screen.show_layers(views.layers_for(shown.result, shown.view, shown.before))

    def _set_threshold(self, value_mm: float) -> None:
        if (display := self._map_display()) and not self._is_refreshing:
            display.SetLowerThreshold(value_mm)
