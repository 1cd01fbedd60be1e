"""A Slicer without a desktop: real MRML and module logics from `slicer-core`, and stand-ins for the rest."""

import atexit
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
import types
from functools import cache
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from standins import sample_data, scripted_module, widgets
from standins.io_manager import IOManager
from standins.pythonqt import Double, qt_module, unwrap, wrap, wrapped_class

CHECKOUT = Path(__file__).resolve().parents[2]
MODULE_LOGICS = {
    "Colors": "vtkSlicerColorLogic",  # first, because the others use it
    "Volumes": "vtkSlicerVolumesLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Sequences": "vtkSlicerSequencesLogic",
}


class qSlicerApplication(Double, QtCore.QObject):
    PROPERTIES = ("temporaryPath", "applicationName")
    METHODS = (
        *("applicationLogic", "commandOptions", "coreIOManager", "layoutManager", "testingEnabled", "topLevelWidgets"),
        *("exit", "processEvents", "restoreOverrideCursor", "setOverrideCursor", "translate"),
    )
    SIGNALS = ("startupCompleted()", "aboutToQuit()")
    applicationName = "Slicer"

    def __init__(self, temporary_path):
        super().__init__()
        self.temporaryPath = str(temporary_path)
        self.qt_application = QtWidgets.QApplication(["Slicer"])
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.panels = []
        self.options = types.SimpleNamespace(noMainWindow=True, runPythonAndExit=True)
        for name in ("processEvents", "restoreOverrideCursor", "setOverrideCursor", "topLevelWidgets"):
            setattr(self, name, getattr(QtWidgets.QApplication, name))

    def applicationLogic(self):
        return self.logic

    def commandOptions(self):
        return self.options

    def coreIOManager(self):
        return IOManager()

    def layoutManager(self):
        return None

    def testingEnabled(self):
        return False

    def translate(self, context, text):
        return text

    def exit(self, status=0):
        sys.exit(status)


class qSlicerScriptedLoadableModule(Double, QtCore.QObject):
    PROPERTIES = ("path", "title", "categories", "dependencies", "contributors", "helpText", "acknowledgementText")


@cache
def start(module_folders=None):
    """Start once, and load the scripted modules in these folders: by default, those of this checkout."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    home = Path(tempfile.mkdtemp(prefix="slicer-standin-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    for folder in ("bin", "cache", "temporäry files"):  # as awkward as a user's temporary folder can be
        (home / folder).mkdir()
    slicer.app = wrap(qSlicerApplication(home / "temporäry files"))
    _install_python_modules()
    _install_launcher(home / "bin")
    _create_scene(home)

    folders = module_folders or [path.parent for path in CHECKOUT.glob("*/*.py") if path.stem == path.parent.name]
    for folder in folders:
        sys.path.insert(0, str(folder))
        for path in sorted(Path(folder).glob("*.py")):  # Slicer takes every one of them for a module
            _load_module(path)
    unwrap(slicer.app).emit_signal("startupCompleted()")


def open_panel(module_name):
    """Build a module's panel the way Slicer does, and return the module's widget object."""
    parent = widgets.qMRMLWidget()
    unwrap(slicer.app).panels.append(parent)  # Slicer keeps a panel, whether or not a script does
    QtWidgets.QVBoxLayout(parent)
    widget = getattr(sys.modules[module_name], f"{module_name}Widget")(wrap(parent))
    widget.setup()
    parent.show()
    return widget


def close_panel(widget):
    widget.cleanup()
    parent = unwrap(widget.parent)
    for selector in parent.findChildren(widgets.qMRMLNodeComboBox):
        selector.release_scene()
    parent.close()
    unwrap(slicer.app).panels.remove(parent)


def _install_python_modules():
    ctk, i18n = types.ModuleType("ctk"), types.ModuleType("slicer.i18n")
    for name, double in vars(widgets).items():
        if name.startswith(("ctk", "qMRML")):
            setattr(ctk if name.startswith("ctk") else slicer, name, wrapped_class(double))
    i18n.translate = lambda context, text: slicer.app.translate(context, text)
    i18n.tr = lambda text: slicer.app.translate("", text)
    slicer.i18n, slicer.ScriptedLoadableModule = i18n, scripted_module
    qt = qt_module()
    qt.QFileDialog = widgets.QFileDialog
    sys.modules.update({"qt": qt, "ctk": ctk, "SampleData": sample_data})
    sys.modules.update({"slicer.i18n": i18n, "slicer.ScriptedLoadableModule": scripted_module})


def _install_launcher(folder):
    """Like the real PythonSlicer, this one starts the interpreter as its child, so killing it alone is not enough."""
    launcher = folder / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def _create_scene(home):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    layout = slicer.vtkMRMLLayoutNode()
    layout.SetSingletonTag("vtkMRMLLayoutNode")
    for arrangement in (layout.SlicerLayoutFourUpView, layout.SlicerLayoutSideBySideView):
        layout.AddLayoutDescription(arrangement, "<layout/>")
    scene.AddNode(layout)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    cache_manager, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache_manager.SetRemoteCacheDirectory(str(home / "cache"))
    io_manager.SetCacheManager(cache_manager)
    scene.SetDataIOManager(io_manager)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_item)
    scene.AddObserver(scene.EndCloseEvent, _renew_tree)

    application_logic = slicer.app.applicationLogic()
    application_logic.SetMRMLScene(scene)
    application_logic.SetTemporaryPath(str(home / "cache"))
    application_logic.SetHomeDirectory(str(home))
    application_logic.SetShareDirectory("share")
    application_logic.SetSliceLogics(vtk.vtkCollection())
    application_logic.SetViewLogics(vtk.vtkCollection())
    slicer.modules = types.SimpleNamespace()
    vtk.vtkObject.GlobalWarningDisplayOff()  # slicer-core lacks the colour and terminology files that they look for
    for name, class_name in MODULE_LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application_logic)
        application_logic.SetModuleLogic(name, logic)
        if name == "Colors":
            application_logic.SetColorLogic(logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    slicer.modules.sequences = widgets.SequencesModule(slicer.modules.sequences.logic)
    vtk.vtkObject.GlobalWarningDisplayOn()


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_item(scene, event, node):
    """The application takes a deleted node out of the Data module's tree."""
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        tree = scene.GetSubjectHierarchyNode()
        if item := tree.GetItemByDataNode(node):
            tree.RemoveItem(item, False, False)


def _renew_tree(scene, event):
    """As the application does. Otherwise a scrap of the closed scene's tree would be saved with the next."""
    slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)


def _load_module(path):
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    parent = wrap(qSlicerScriptedLoadableModule())
    parent.path = str(path)
    setattr(slicer.modules, path.stem.lower(), parent)
    setattr(slicer.modules, f"{path.stem}Instance", getattr(module, path.stem)(parent))
