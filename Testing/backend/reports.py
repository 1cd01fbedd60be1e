"""Reading a report back, as text and as pictures."""

import base64
import html
import re
from io import BytesIO

import numpy as np
from PIL import Image


def report_of(result, folder, **options):
    result.write_report(folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def layer(page, site, name, view="Axial"):
    """A layer of the plane that is shown first."""
    plane = int(re.search(f'name="{site}-{view}-plane" aria-label="{view} plane (\\d+)" checked', page)[1]) - 1
    return decoded(re.search(f'<g id="{site}-{view}{plane}{name}">.*?base64,(.*?)"', page)[1])


def decoded(data):
    picture = Image.open(BytesIO(base64.b64decode(data)))
    return np.array(picture.convert("RGBA") if picture.mode == "P" else picture, int)


def with_qc(result, **measurements):
    return result.with_parts(record={**result.record, "qc": {**result.record["qc"], **measurements}})
