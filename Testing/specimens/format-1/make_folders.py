"""Make `folders.tar.xz` in the current folder, which must be empty. Run it with release 0.1.0 only."""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.brainshift.weights import SHIPPED, read_tensors, write_tensors
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.geometry.resampling import resample
from neuralreg.io.landmarks import write_landmarks
from neuralreg.phantoms.brain import brain_shift_phantom

STEP_MM = np.array([1.0, -0.5, 1.5])
QUICK = "--preset fast --steps 60 --no-prealign --region whole"


def make_blocks():
    """A textured block that moves by one step a frame."""
    grid, random = Grid((13, 13, 13), np.full(3, 3.0), np.array([7.0, 17, 27]), np.eye(3)), np.random.default_rng(0)
    voxels_mm, waves = grid.points_mm(np.ones(grid.shape, bool)), random.normal(0, 0.2, (3, 20))
    points_mm = grid.to_world(random.uniform(3, 9, (5, 3)))
    for index in range(3):
        positions = voxels_mm - index * STEP_MM
        values = 500 + 40 * np.sin(positions @ waves).sum(1)
        labels = 3 * (np.linalg.norm(positions - [25, 35, 45], axis=1) < 9)
        for name, each in (("frame", values.astype(np.int16)), ("labels", labels.astype(np.uint8))):
            sitk.WriteImage(grid.image(each.reshape(grid.shape)), f"inputs/{name}{index}.nrrd")
        write_landmarks(Landmarks(points_mm + index * STEP_MM, list("abcde")), f"inputs/points{index}.csv")


def make_head():
    head = brain_shift_phantom(shift_mm=3)
    corners_mm = Grid.of(head.us[22:68, 22:68, 12:58]).corners_mm()
    for name, image, spacing_mm, margin_mm in (("us", head.us, 1, 0), ("mr", head.mr, 1.5, 12)):
        grid = Grid.around(corners_mm, spacing_mm, Grid.of(head.us).direction, margin_mm)
        sitk.WriteImage(sitk.Cast(resample(image, grid, fill=0), sitk.sitkInt16), f"inputs/{name}.nrrd")
    us_mm = corners_mm.mean(0) + 0.5 * (corners_mm - corners_mm.mean(0))
    write_landmarks(Landmarks(us_mm), "inputs/us.csv")
    write_landmarks(Landmarks(head.us_to_mr(us_mm)), "inputs/mr.csv")


def run(command):
    print(subprocess.run([sys.executable, "-m", "neuralreg", *command.split()]).returncode)


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


Path("inputs").mkdir()
make_blocks()
make_head()
# Rounded, so that they compress.
write_tensors(Path("weights.npz"), {name: each.bfloat16().to(each) for name, each in read_tensors(SHIPPED, "").items()})
Path("inputs/cases.csv").write_text(
    "id,fixed,moving,fixed_landmarks,moving_landmarks,preset,steps,prealign,region,label,mr,us,rigid_only\n"
    "block,frame0.nrrd,frame1.nrrd,points0.csv,points1.csv,fast,60,no,whole,A block,,,\n"
    "head,,,,,,,,,,mr.nrrd,us.nrrd,yes\n"
    "refused,frame0.nrrd,points1.csv,,,,,,,,,,\n"
)
run(
    f"register inputs/frame0.nrrd inputs/frame1.nrrd -o pair {QUICK} --label Block"
    " --fixed-landmarks inputs/points0.csv --moving-landmarks inputs/points1.csv"
    " --fixed-labels inputs/labels0.nrrd --moving-labels inputs/labels1.nrrd --structure ball=inputs/labels1.nrrd"
)
run("brainshift inputs/mr.nrrd inputs/us.nrrd -o brain-shift --mr-landmarks inputs/mr.csv --us-landmarks inputs/us.csv")
run(
    f"series inputs/frame0.nrrd inputs/frame1.nrrd inputs/frame2.nrrd -o series {QUICK}"
    " --points inputs/points0.csv --labels inputs/labels0.nrrd"
)
run("batch inputs/cases.csv -o cohort")
# The refusal names its file by the whole path, which is this machine's.
for name in ("summary.csv", "index.html", ".batch/refused.json"):
    path = Path("cohort", name)
    path.write_bytes(path.read_bytes().replace(bytes(Path.cwd()), b"/study"))
with tarfile.open("folders.tar.xz", "w:xz", preset=9) as archive:
    for name in ("inputs", "pair", "series", "cohort", "brain-shift", "weights.npz"):
        archive.add(name, filter=without_owner)
