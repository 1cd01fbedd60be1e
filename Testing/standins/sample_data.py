"""`SampleData`. Like the real one, `downloadSamples` fetches a file and hands it to the reader of its type."""

import sys
import types
import urllib.request

import slicer


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        *, category, sampleName, uris, fileNames, nodeNames=None, thumbnailFileName=None, loadFileTypes=None
    ):
        source = types.SimpleNamespace(
            sampleName=sampleName, uris=[uris], loadFileTypes=[loadFileTypes], thumbnailFileName=thumbnailFileName
        )
        vars(slicer.modules).setdefault("sampleDataSources", {}).setdefault(category, []).append(source)


def downloadSamples(sampleName):
    [source] = [s for each in slicer.modules.sampleDataSources.values() for s in each if s.sampleName == sampleName]
    assert source.uris[0].startswith("data:"), "the stand-in reaches no network"
    with urllib.request.urlopen(source.uris[0]) as response:
        assert response.read(), "Sample Data takes an empty file for a failed download"
    [reader] = [each for each in _scripted_readers() if each.fileType() == source.loadFileTypes[0]]
    assert reader.load({"name": sampleName}) is True
    return list(map(slicer.mrmlScene.GetNodeByID, reader.parent.loadedNodes))


def downloadSample(sampleName):
    return downloadSamples(sampleName)[0]


def _scripted_readers():
    for name in (each.removesuffix("Instance") for each in vars(slicer.modules) if each.endswith("Instance")):
        if reader := getattr(sys.modules[name], f"{name}FileReader", None):
            yield reader(types.SimpleNamespace(loadedNodes=[]))
