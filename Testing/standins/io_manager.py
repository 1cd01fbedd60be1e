"""The part of `slicer.app.coreIOManager()` that `slicer.util.loadVolume`, `saveNode` and their kin call."""

from pathlib import Path

import slicer

LABEL_MAP_OPTION = 1


class IOManager:
    def loadNodes(self, file_type, properties, loaded_nodes, messages):
        path, scene, modules = properties["fileName"], slicer.mrmlScene, slicer.modules
        if file_type == "SceneFile":
            return scene.ReadFromMRB(path, properties.get("clear", False))
        name = properties.get("name") or Path(path).name.partition(".")[0]
        options = LABEL_MAP_OPTION if properties.get("labelmap") else 0
        node = {
            "VolumeFile": lambda: modules.volumes.logic().AddArchetypeVolume(path, name, options),
            "TransformFile": lambda: modules.transforms.logic().AddTransform(path, scene),
            "MarkupsFile": lambda: scene.GetNodeByID(modules.markups.logic().LoadMarkups(path, name)),
            "SegmentationFile": lambda: modules.segmentations.logic().LoadSegmentationFromFile(path),
            "ModelFile": lambda: modules.models.logic().AddModel(path),
        }[file_type]()
        if node:
            loaded_nodes.AddItem(node)
        return node is not None

    def fileWriterFileType(self, node):
        return "NodeFile"

    def saveNodes(self, file_type, properties, messages):
        path = str(properties["fileName"])
        if file_type == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(path)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode(path)
        node.GetStorageNode().SetFileName(path)
        return bool(node.GetStorageNode().WriteData(node))


def left_out_by_save_dialog():
    """The nodes that Ctrl+S lists unticked although they have no file yet. The saved scene then fails to load."""
    storable = slicer.util.getNodesByClass("vtkMRMLStorableNode")
    listed = [node for node in storable if node.GetSaveWithScene() and not node.GetHideFromEditors()]
    new = [node for node in listed if node.AddDefaultStorageNode() and node.GetStorageNode()]
    return [node for node in new if not node.GetStorageNode().GetFileName() and not node.GetModifiedSinceRead()]
