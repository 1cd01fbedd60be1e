"""A module's generated demo, as an entry of Sample Data. It is imported at start-up, so it imports nothing heavy.

Sample Data can only fetch a file and hand it to a reader. So the address holds a token file, and the reader generates
the demo in its place.
"""

from typing import Any, ClassVar

from slicer.i18n import tr as _


class SampleReader:
    """Slicer finds a module's subclass by its name, which is the module's followed by `FileReader`."""

    LOGIC: ClassVar[type]
    SAMPLE: ClassVar[str]

    def __init__(self, parent: Any) -> None:
        self.parent = parent

    @classmethod
    def add_to_sample_data(cls, thumbnail_path: str) -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="NeuralRegistration",
            sampleName=cls.SAMPLE,
            uris="data:,generated",
            fileNames=f"demo.{cls.SAMPLE}",
            nodeNames=cls.SAMPLE,
            loadFileTypes=cls.SAMPLE,
            thumbnailFileName=thumbnail_path,
        )

    def description(self) -> str:
        return _("Generated demo")

    def fileType(self) -> str:
        return self.SAMPLE

    def extensions(self) -> list[str]:
        return [f"{self.description()} (*.{self.SAMPLE})"]

    def load(self, properties: dict[str, Any]) -> bool:
        self.parent.loadedNodes = [node.GetID() for node in self.LOGIC().load_demo().values()]
        return True
