"""`SampleData`, which here only keeps what is registered."""

import types

import slicer


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        *, category, sampleName, uris, fileNames, nodeNames=None, customDownloader=None, thumbnailFileName=None
    ):
        source = types.SimpleNamespace(
            sampleName=sampleName, customDownloader=customDownloader, thumbnailFileName=thumbnailFileName
        )
        vars(slicer.modules).setdefault("sampleDataSources", {}).setdefault(category, []).append(source)
