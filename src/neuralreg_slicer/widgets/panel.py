"""What both modules' panels share. Its rows follow from the engine's inputs and settings."""

from dataclasses import fields
from typing import Any

import qt
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.inputs import SIDES, Kind
from neuralreg.settings import VERDICT_SETTINGS
from neuralreg_slicer.jobs.job import WorkerJob, expect_a_job
from neuralreg_slicer.logic import RESULT_ROLE, RegistrationLogic
from neuralreg_slicer.results.roles import NODE_CLASSES, PATH_ROLES, Output
from neuralreg_slicer.review import screen
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.parameters import Parameters
from neuralreg_slicer.widgets.registering.choice_guard import ChoiceGuard
from neuralreg_slicer.widgets.registering.form import Form
from neuralreg_slicer.widgets.registering.job_box import JobBox
from neuralreg_slicer.widgets.registering.open_box import OpenBox
from neuralreg_slicer.widgets.registering.words import Words, shared_words
from neuralreg_slicer.widgets.reviewing.pair_box import PairBox
from neuralreg_slicer.widgets.reviewing.review_box import ReviewBox
from neuralreg_slicer.widgets.steps import Step, Steps

MAIN_KINDS = Kind.IMAGE, Kind.IMAGES, Kind.RESULT
GUIDING_KINDS = Kind.MASK, Kind.EXCLUSION, Kind.TRANSFORM
MEASURED_KINDS = Kind.POINTS, Kind.LABELS, Kind.STRUCTURES


class RegistrationPanel(Form):
    """`words` are the module's own titles for inputs and settings."""

    def __init__(self, layout: Widget, logic: RegistrationLogic, words: dict[str, Words]) -> None:
        nouns, parameters = logic.engine.words(), Parameters(logic.getParameterNode, self._refresh)
        super().__init__(parameters, logic.moduleName, nouns, shared_words(nouns) | words)
        self._logic, self._engine = logic, logic.engine
        self._inputs = [each for each in self._engine.inputs if each.role in (*NODE_CLASSES, *PATH_ROLES)]
        self._settings = {each.name: each for each in fields(self._engine.settings_type) if each.metadata.get("help")}
        self._counted_sections: list[tuple[Widget, str, list[str]]] = []
        self._reviews: list[ReviewBox] = []
        self._runs: set[Node] = set()
        self._images: set[Node] = set()
        self._is_entered = False
        self.outputs: dict[Output, Widget] = {}
        self.steps = Steps(layout)
        page = self.steps.part(self.steps.layout, Step.REGISTER)
        form = layouts.scrolled_form(page)
        self._add_inputs(form)
        self._add_outputs(layouts.section(form, _("Outputs")))
        self._add_advanced(layouts.section(form, _("Advanced")))
        self._add_opening(layouts.section(form, _("Open a result folder")))
        self.job_box = JobBox(page, self._start_run, self._start_check, self._on_result, self._on_error)
        self._add_reviews(self.steps.part(self.steps.layout, Step.REVIEW, Step.USE))
        self._guard = ChoiceGuard(self.steps.layout.parentWidget())
        self._parameters.start()

    def set_entered(self, is_entered: bool) -> None:
        """Whether this is the module that Slicer shows."""
        self._is_entered = is_entered
        self._expect_a_run()

    def cleanup(self) -> None:
        self.job_box.cancel()
        self.job_box.removeObservers()
        self._parameters.stop()
        self._guard.removeObservers()
        for box in self._reviews:
            box.cleanup()
        for mask in self.masks.values():
            mask.removeObservers()

    def _add_inputs(self, form: Widget) -> None:
        self._add_main_inputs(form)
        self._add_verdict_settings(form)
        self._add_optional_inputs(form)

    def _add_main_inputs(self, form: Widget) -> None:
        order = {side: number for number, side in enumerate(self._engine.side_names)}
        for each in sorted(self._inputs, key=lambda each: order.get(each.role, len(order))):
            if each.kind in MAIN_KINDS:
                self._add_input(form, each)

    def _add_verdict_settings(self, form: Widget) -> None:
        for name in filter(self._settings.__contains__, VERDICT_SETTINGS):
            self._add_setting(form, self._settings.pop(name))

    def _add_optional_inputs(self, form: Widget) -> None:
        guiding, measured = (
            [each for each in self._inputs if each.kind in kinds and not each.mends]
            for kinds in (GUIDING_KINDS, MEASURED_KINDS)
        )
        self._add_section(form, _("Masks and starting point"), guiding)
        self._add_section(form, _("Guides"), [each for each in self._inputs if each.mends])
        self._measured_form = self._add_section(form, _("Landmarks, labels and structures"), measured)

    def _add_section(self, form: Widget, title: str, inputs: list) -> Widget:
        """Its title counts what is chosen in it, because that takes effect while the section is closed too."""
        section = layouts.section(form, title)
        for each in inputs:
            self._add_input(section, each)
        self._counted_sections.append((section.parentWidget(), title, [each.role for each in inputs]))
        return section

    def _add_outputs(self, form: Widget) -> None:
        self.name_edit = layouts.add_row(form, _("Name:"), qt.QLineEdit(), _("Names the run and its nodes."))
        self.name_edit.objectName, self.name_edit.placeholderText = "name", _("Automatic")
        self._parameters.bind_line_edit("name", self.name_edit)
        aligned = self._nouns["aligned"]
        for output, title, tool_tip in (
            (Output.TRANSFORM, _("Transform"), _("Moves volumes, segmentations, models and markups.")),
            (Output.WARPED, aligned[0].upper() + aligned[1:], _("A new volume. Most views of the review need it.")),
            (Output.UNCERTAINTY, _("Error bound and uncertainty"), _("Two maps, in mm, of where there is doubt.")),
            (Output.LANDMARKS, _("Landmark error table"), _("Made only when both landmark lists are chosen.")),
        ):
            box = self.outputs[output] = controls.check_box(title, tool_tip)
            box.objectName = f"output_{output}"
            layouts.add_wide(form, box)
            self._parameters.bind_check_box(box.objectName, box, True)

    def _add_advanced(self, form: Widget) -> None:
        """Takes every setting that has not been given a place yet."""
        for setting in self._settings.values():
            self._add_setting(form, setting)
        for each in self._inputs:
            if each.kind is Kind.FILE:
                self._add_input(form, each)

    def _add_opening(self, form: Widget) -> None:
        volumes = {side: (self._nouns[side], controls.volume_selector()) for side in SIDES}
        self.open_box = OpenBox(form, "pair", self._logic.open_result, volumes)

    def _add_reviews(self, layout: Widget) -> None:
        self.result_box = PairBox(layout, self.steps, self._logic, self._nouns)
        self._bind_review(RESULT_ROLE, self.result_box)

    def _bind_review(self, role: str, box: ReviewBox) -> None:
        self._reviews.append(box)
        self._parameters.bind_selector(role, box.selector)

    def _pair_inputs(self) -> dict[str, Any]:
        return self.chosen_inputs(each.role for each in self._inputs)

    def _chosen_outputs(self) -> list[Output]:
        return [output for output, box in self.outputs.items() if box.checked]

    def _options(self) -> dict[str, Any]:
        """All keywords of a run but its inputs."""
        return self.chosen_settings() | {"outputs": self._chosen_outputs(), "name": self.name_edit.text}

    def _check_choices(self) -> None:
        PairInputs(self._pair_inputs(), self._engine).checked_outputs(self._chosen_outputs())

    def _refresh(self) -> None:
        for section, title, roles in self._counted_sections:
            count = sum(value is not None for value in self.chosen_inputs(roles).values())
            section.text = _("{title} ({count} chosen)").format(title=title, count=count) if count else title
        self._follow_the_work()
        self._expect_a_run()
        try:
            self._check_choices()
        except InputError as error:
            self.job_box.set_obstacle(str(error))
        else:
            self.job_box.set_obstacle("")

    def _expect_a_run(self) -> None:
        if self._is_entered and self.steps.current is Step.REGISTER and not self.job_box.is_busy:
            expect_a_job()

    def _follow_the_work(self) -> None:
        """Turn to a run or to images that have just been chosen, be it by the console, a demo or a loaded scene."""
        runs = {box.selector.currentNode() for box in self._reviews} - {None}
        images = {each.currentNode() for role, each in self.selectors.items() if role in (*SIDES, "sequence")} - {None}
        if runs - self._runs:
            if self.steps.current is Step.REGISTER and not self.job_box.is_busy:
                self.steps.go_to(Step.REVIEW)
        elif images - self._images or (self._images and not images and not runs):
            self.steps.go_to(Step.REGISTER)
        self._runs, self._images = runs, images

    def _on_result(self) -> None:
        self.steps.go_to(Step.REVIEW)

    def _on_error(self) -> None:
        self.steps.go_to(Step.REGISTER)
        screen.leave()  # an older run and its verdict would pass for this one's

    def _start_run(self, **callbacks: Any) -> WorkerJob:
        inputs = {self._engine.keyword(role): value for role, value in self._pair_inputs().items()}
        return self._logic.register(**inputs, **self._options(), **callbacks)

    def _start_check(self, **callbacks: Any) -> WorkerJob:
        return self._logic.check_setup(self.choices["device"].currentData, **callbacks)
