"""The verdict on good runs and on runs that are meant to go wrong. Landmarks only score it afterwards."""

import argparse
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from pair_list import read_pairs

from neuralreg import InputError, Settings, register
from neuralreg.geometry.grid import Grid

WRONG_ABOVE_MM = {"lung": 2, "abdomen": 4}


def mirrored(image):
    return Grid.of(image).image(sitk.GetArrayFromImage(image)[:, :, ::-1])


def upper_part(image, share):
    return image[:, :, int((1 - share) * image.GetDepth()) :]


def runs_for(pair, stranger):
    """Name, changes to the arguments, and whether a true answer exists."""
    moving = {role: sitk.ReadImage(path) for role, path in pair.files.items() if role.startswith("moving")}
    centre = pair.landmarks["expert"][0].mean(0).tolist()
    yield "good", {}, True
    for steps in (8, 20, 40):
        yield f"{steps} steps", {"settings": Settings(steps=steps)}, True
    yield "another patient", {role: stranger.files[role] for role in moving}, False
    yield "mirrored", {role: mirrored(image) for role, image in moving.items()}, False
    yield "little overlap", {role: upper_part(image, 0.4) for role, image in moving.items()}, True
    far = sitk.Euler3DTransform(centre, 0, 0, 0.6, (30, 0, 30))
    yield "start out of range", {"initial": far, "settings": Settings(prealign=False)}, True
    if "moving_mask" in moving:
        yield "wrong mask", {"moving_mask": mirrored(sitk.ReadImage(stranger.files["moving_mask"]))}, True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("pairs", nargs="+", metavar="PAIR:STRANGER", help="a pair, and one of another patient")
    parser.add_argument("--measurements", action="store_true", help="print them too")
    parser.add_argument("--unmasked", action="store_true", help="leave out the masks, so a chest is registered whole")
    arguments = parser.parse_args()
    pairs, tally = read_pairs(arguments.folder), Counter()
    for names in arguments.pairs:
        pair, stranger = (pairs[name] for name in names.split(":"))
        if arguments.unmasked:
            pair = replace(pair, files={side: pair.files[side] for side in ("fixed", "moving")})
        for name, changes, has_answer in runs_for(pair, stranger):
            try:
                result = register(**{**pair.files, **changes})
            except InputError as error:
                print(f"{pair.name:10}{name:20}refused: {error}")
                continue
            error_mm = pair.errors_mm(result.fixed_to_moving)["expert"].mean() if has_answer else np.inf
            tally["wrong" if error_mm > WRONG_ABOVE_MM[pair.kind] else "right", result.verdict] += 1
            details = json.dumps(result.record["qc"]) if arguments.measurements else ""
            print(f"{pair.name:10}{name:20}{error_mm:6.2f} mm  {result.verdict:8}{details}", flush=True)
    for (truth, verdict), count in sorted(tally.items()):
        print(f"{truth} and {verdict}: {count}")


if __name__ == "__main__":
    main()
