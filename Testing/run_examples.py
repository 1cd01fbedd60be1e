"""Run the manual's examples on generated scans, and retake its pictures of reports.

Each page starts with the same files, and its blocks run in order. Commands get the fast preset. What needs something
else, such as a public data set or a cluster, is listed as skipped.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from manual.example_data import write_example_data
from manual.examples import CHECKOUT, PAGES, blocks, commands, name_of

TAKES_PRESET = {"register", "series", "batch", "demo"}
NEEDS_MORE = {"evaluate", "train", "--scheduler", "--shard", "tuned/weights.npz"}
NEEDS_RESULT = {"export.md", "report.md"}
FIRST_COMMAND = "neuralreg register inhale.nii.gz exhale.nii.gz -o result"
PICTURES = {
    "docs/two-scans.md": ("report", "result/report.html", 765),
    "docs/4dct.md": ("series-page", "breathing/index.html", 1190),
    "docs/atlas.md": ("atlas", "fitted/report.html", 860),
    "docs/cohorts.md": ("cohort", "results/index.html", 280),
}
"""For a page of the manual: the picture's name, what it shows, and its height."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="By default, all.")
    parser.add_argument("--pictures", action="store_true", help="Write docs/images. This needs chromium.")
    parser.add_argument("--keep", type=Path, help="A folder for the scans and the outputs.")
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        if not (data := root / "data").exists():
            data.mkdir(parents=True)
            write_example_data(data)
        for page in map(Path.resolve, options.pages):
            folder = root / name_of(page).replace("/", "-")
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(data, folder)
            if page.name in NEEDS_RESULT:
                subprocess.run(runnable(FIRST_COMMAND.split(), folder), cwd=folder, check=True)
            failures += run_page(page, folder)
            if options.pictures and name_of(page) in PICTURES:
                take_picture(folder, *PICTURES[name_of(page)])
    sys.exit(f"{failures} examples failed" if failures else 0)


def run_page(page, folder):
    """Returns the number of examples that failed."""
    failures = 0
    for shown, command in examples_of(page, folder):
        print(f"{name_of(page)}: {'' if command else 'SKIPPED '}{shown}", flush=True)
        if command:
            ended = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            print(*(f"    {line}" for line in ended.stdout.splitlines()[-8:]), sep="\n")
            if ended.returncode:
                print(f"    FAILED with status {ended.returncode}")
                failures += 1
    return failures


def examples_of(page, folder):
    """Each example's first line, and the command that runs it or None."""
    for language, text in blocks(page):
        if language == "csv":
            (folder / "cases.csv").write_text(text, encoding="utf-8")
        elif language == "python":
            (folder / "example.py").write_text(text, encoding="utf-8")
            runner = [CHECKOUT / "Testing/run_script.py"] * ("Logic()" in text)
            yield text.splitlines()[0], [sys.executable, *runner, "example.py"]
        elif language == "sh":
            yield from ((" ".join(words), runnable(words, folder)) for words in commands(text))


def runnable(words, folder):
    if words[0] == "plastimatch":
        return words
    if words[0] != "neuralreg" or NEEDS_MORE & set(words):
        return None
    is_free = words[1] in TAKES_PRESET and not {"--preset", "--refine"} & set(words)
    expanded = [each for word in words for each in (sorted(folder.glob(word)) if "*" in word else [word])]
    return [sys.executable, "-m", *expanded, *["--preset", "fast"] * is_free]


def take_picture(folder, name, page, height):
    shot = folder / "shot.png"
    options = ["--headless", "--hide-scrollbars", f"--window-size=1200,{height}", f"--screenshot={shot}"]
    options += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={folder / '.chromium'}",
    ]
    options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # without which root cannot start it
    subprocess.run(["chromium", *options, (folder / page).resolve().as_uri()], check=True, capture_output=True)
    Image.open(shot).convert("RGB").save(CHECKOUT / f"docs/images/{name}.webp", quality=85)


if __name__ == "__main__":
    main()
