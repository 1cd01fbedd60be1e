"""Running walk-throughs one after another, each in an empty scene, and writing down how each ended."""

import importlib
import importlib.util
import json
import time
import traceback
from pathlib import Path

import qt
import slicer

from walkthroughs.dialogs import Dialogs
from walkthroughs.log import Log
from walkthroughs.user import User, pause

LAPTOP_SCREEN = 1366, 768


def run_all(names, folder):
    qt.QApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)  # a script cannot reach the system's own
    dialogs = Dialogs()
    pause(1)
    dialogs.take_surprises()  # some builds greet a new user with a notice
    log = Log()
    slicer.util.selectModule("Data")  # once it has been open, it checks every change to the scene
    for number, name in enumerate(names):
        start, own_folder = time.monotonic(), Path(folder, name)
        own_folder.mkdir()
        problems = _run(name, User(dialogs, own_folder))
        errors, warnings = log.news()
        problems += dialogs.take_surprises() + errors
        outcome = {"name": name, "seconds": time.monotonic() - start, "problems": problems, "warnings": warnings}
        (own_folder / "outcome.json").write_text(json.dumps(outcome), encoding="utf-8")
        (own_folder / "outcome.json").rename(Path(folder, f"outcome-{number}.json"))  # so that it appears whole


def _run(name, user):
    if not importlib.util.find_spec("torch"):
        return ["This Slicer has no PyTorch. Start it as usual, and press Check set-up in either module."]
    window = slicer.util.mainWindow()
    try:
        window.showNormal()
        window.resize(*LAPTOP_SCREEN)
        importlib.import_module(f"walkthroughs.{name}").run(user)
        pause()
        return []
    except Exception:
        window.grab().save(str(user.folder / "failure.png"))
        return [traceback.format_exc()]
    finally:
        user.close_scene()
