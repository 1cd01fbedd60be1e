"""Off-screen views, drawn by Slicer's own view logics and displayable managers."""

import os

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

THREE_D_MANAGERS = (
    "vtkMRMLCameraDisplayableManager",
    "vtkMRMLColorLegendDisplayableManager",
    "vtkMRMLModelDisplayableManager",
)
SLICE_MANAGERS = (
    "vtkMRMLColorLegendDisplayableManager",
    "vtkMRMLCrosshairDisplayableManager",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLModelSliceDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLTransformsDisplayableManager2D",
)


class OffScreenView:
    def __init__(self, size):
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
        self.window, self.renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.Enable()

    def start_managers(self, factory, names, view_node):
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in names:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(view_node)

    def render(self):
        """The picture, as [row from the top, column, RGB]."""
        self.window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self.window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        width, height = self.window.GetSize()
        pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(height, width, 3)[::-1].copy()


class ThreeDView(OffScreenView):
    def __init__(self, size=(640, 480)):
        super().__init__(size)
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddViewNode("1")
        self.start_managers(
            slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), THREE_D_MANAGERS, self.node
        )


class SliceView(OffScreenView):
    def __init__(self, name="Red", size=(640, 480)):
        super().__init__(size)
        application_logic = slicer.app.applicationLogic()
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddSliceNode(name)
        self.logic.ResizeSliceNode(*size)
        application_logic.GetSliceLogics().AddItem(self.logic)
        self.start_managers(slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), SLICE_MANAGERS, self.node)
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.style.SetInteractor(self.interactor)

        self.mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self.mapper.SetColorWindow(255)
        self.mapper.SetColorLevel(127.5)
        actor.SetMapper(self.mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)

    def render(self):
        slicer.app.processEvents()
        self.mapper.SetInputConnection(self.logic.GetImageDataConnection())
        return super().render()

    def legend_titles(self):
        """Of the legends and banners that are on the screen."""
        self.render()
        manager = self.managers.GetDisplayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
        actors = map(manager.GetColorLegendActor, slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"))
        return sorted(actor.GetTitle() for actor in actors if actor.GetVisibility())

    def mouse(self, point_ras, *events):
        """Move the mouse onto a point, then send "LeftButtonPress" or the like, all through Slicer's own widgets."""
        x, y = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())) @ [*point_ras, 1])[:2]
        self.interactor.SetEventInformation(round(x), round(y))
        for event in ("MouseMove", *events):
            self.interactor.InvokeEvent(f"{event}Event")

    def pixel_positions_ras(self):
        """Where each pixel of the picture lies in the world, as [row, column, RAS]."""
        width, height = self.window.GetSize()
        y, x = np.mgrid[height - 1 : -1 : -1, :width]
        xy_to_ras = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return np.stack([x, y], -1) @ xy_to_ras[:3, :2].T + xy_to_ras[:3, 3]
