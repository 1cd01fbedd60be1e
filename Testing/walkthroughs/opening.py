"""Opening the folders of a pair and of a series that the first release's command line wrote."""

import tarfile

import slicer

from walkthroughs import dialogs
from walkthroughs.common import SPECIMENS, decide, export


def run(user):
    with tarfile.open(SPECIMENS / "folders.tar.xz") as archive:
        archive.extractall(user.folder, filter="data")
    frames = [slicer.util.loadVolume(str(path)) for path in sorted(user.folder.glob("inputs/frame*.nrrd"))]
    user.open_module("INRRegistration")
    user.go_to("Register")
    open_folder(user, "pair", fixed=frames[2], moving=frames[0])
    assert user.read("pair_open_status") and not user.logic.results(), "Other images must be refused"
    open_folder(user, "pair", fixed=frames[0], moving=frames[1])
    assert user.step == "Review", user.control("pair_open_status").text
    assert user.read("pair_verdict") and user.sees_an_image()
    decide(user, "pair")
    assert "Automatic verdict" in export(user, "pair")

    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "Frames")
    for number, frame in enumerate(frames):
        sequence.SetDataNodeAtValue(frame, str(number))
    user.go_to("Register")
    user.choose("mode", "series")
    open_folder(user, "series", sequence=sequence)
    [result] = user.logic.series_results()
    assert all(frame.has_result for frame in result.frames) and len(result.carriedSequences) == 2
    assert user.read("series_verdict") and user.sees_an_image()


def open_folder(user, kind, **inputs):
    for role, node in inputs.items():
        user.choose(f"{kind}_open_{role}", node)
    with user.answering(dialogs.choosing(user.folder / kind)):
        user.press(f"{kind}_open_folder")
