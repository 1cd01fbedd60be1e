"""Landmark files give the clean file's points, or a one-line refusal."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from neuralreg.errors import InputError
from neuralreg.geometry import landmarks as landmark_geometry
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.io.atomic import atomic_write
from neuralreg.io.landmarks import load_landmarks, load_tag_pair, write_landmarks
from neuralreg.io.text import MAX_FILE_BYTES, write_csv

DATA = Path(__file__).parents[3] / "shared" / "data"
POINTS = [[1.5, -2.0, 1204.25], [-4.0, 5.125, 6.0]]
GRID = Grid((9, 9, 9), np.array([2.0, 3.0, 4.0]), np.array([10.0, 20.0, 30.0]), np.diag([1.0, -1.0, 1.0]))
QUICK = settings(max_examples=100, derandomize=True, deadline=None, database=None)
TAG = "MNI Tag Point File\nVolumes = {};\n% 1 2 3\n\nPoints =\n"
FCSV_COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
FCSV_RAS = FCSV_COLUMNS + "n0,-1.5,2,1204.25,0,0,0,1,1,1,0,A,,\nn1,4,-5.125,6,0,0,0,1,1,1,0,B,,,2,0\n"


def markups(*positions, **fields):
    points = [{"label": label, "position": position} for label, position in zip("AB", positions, strict=False)]
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points, **fields}]})


def load(folder, name, text, **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_landmarks(folder / name, "fixed landmarks", **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,l,p,s\nA,1.5,-2,1204.25\nB,-4,5.125,6"),
        ("a.CSV", '\ufeff"Label","R","A","S"\r\n"A",-1.5,2,1204.25\r\n"B",4,-5.125,6\r\n'),
        ("a.csv", "sep=;\nPoints as x y z;;;\n;;;\nName;L;P;S\nA;1,5;-2;1.204,25\n;;;\n\nB;-4;5,125;6\n"),
        ("a.csv", 'label,l,p,s,\nA,"1,5",−2,"1 204,25",\nlabel,l,p,s,\n# checked\nB, -4 ,"5,125",+6E0,\n'),
        ("a.csv", 'label,l,p,s\n,mm,mm,mm\nA,1.5,-2,"1,204.25"\nB,-4,5.125,6\n'),
        ("a.tsv", "\tS (mm)\tnote\tLeft [mm]\tp_mm\tlabel\r0\t1204.25\t\t1.5\t-2\tA\r1\t6\tx y\t-4\t5.125\tB\r"),
        ("a.txt", "# label  l (mm)  p (mm)  s (mm)\n  A  1.5  -2  1204.25\n# 2 more\n  B  -4  5.125  6\n"),
        ("a.csv", "# CoordinateSystem = LPS\nlabel,x,y,z\nA,1.5,-2,1204.25\nB,-4,5.125,6\n"),
        ("a.fcsv", "# CoordinateSystem = 0\n" + FCSV_RAS),
        ("a.csv", "# CoordinateSystem = RAS,,,\n" + FCSV_RAS),
        ("a.mrk.json", markups(*POINTS, coordinateSystem="LPS", coordinateUnits=["mm", "UCUM", "millimeter"])),
        ("a.json", markups([-1500, 2000, 1204250], [4000, -5125, 6000], coordinateSystem="RAS", coordinateUnits="um")),
        ("a.tag", TAG.format(1) + '-1.5 2 1204.25 "A" %Time 12:00\n 4 -5.125  6 0.5 1 -1 B;\n'),
    ],
)
@pytest.mark.parametrize("space", [None, "voxel1"])
def test_a_file_that_states_its_space_needs_no_option_and_obeys_none(tmp_path, name, text, space):
    landmarks = load(tmp_path, name, text, space=space)
    np.testing.assert_allclose(landmarks.points_mm, POINTS)
    assert landmarks.labels == ("A", "B")


@pytest.mark.parametrize(
    "text", ["1\t2\t3\t\n", "1,2,3", "Case 1\n\n 1  2  3\n", "A;1;2;3", "1 2 3 A", "z,y,x\n3,2,1", "id,X,Y,Z\n7,1,2,3"]
)
def test_a_file_that_does_not_state_its_space_needs_the_option(tmp_path, text):
    with pytest.raises(InputError, match="--landmark-space lps, ras, voxel0 or voxel1"):
        load(tmp_path, "a.txt", text, grid=GRID)
    expected = {"lps": [1, 2, 3], "RAS": [-1, -2, 3], "voxel0": [12, 14, 42], "voxel1": [10, 17, 38]}
    for space, point in expected.items():
        assert load(tmp_path, "a.txt", text, grid=GRID, space=space).points_mm.tolist() == [point]


def test_elastix_points_and_indices(tmp_path):
    assert load(tmp_path, "a.txt", "point\n2\n1.5e+00 -2 1204.25\n-4 5.125 6\n").points_mm.tolist() == POINTS
    assert load(tmp_path, "a.txt", "index\n1\n1 2 3\n", grid=GRID).points_mm.tolist() == [[12, 14, 42]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,l,p,s,defined\nA,0,0,0,0\nB,1,2,3,1.0\n"),
        ("a.csv", "label,l,p,s\nA,,,\nB,1,2,3\n"),
        (
            "a.fcsv",
            f"# CoordinateSystem = 1\n{FCSV_COLUMNS}1,9,9,9,0,0,0,1,1,1,0,A,,,3,0\n2,1,2,3,0,0,0,1,1,1,0,B,,,2,0",
        ),
        ("a.json", markups([9, 9, 9], [1, 2, 3]).replace('"A"', '"A", "positionStatus": "missing"')),
    ],
)
def test_an_unplaced_point_keeps_its_row(tmp_path, name, text):
    np.testing.assert_array_equal(load(tmp_path, name, text).points_mm, [[np.nan] * 3, [1, 2, 3]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "no table of points"),
        ("a.csv", "label,l,p,s\n", "no points"),
        ("a.csv", "label,l,p,s\nA,1,2,3\n\nB,1,,3", "line 4 has '' for a coordinate"),
        ("a.csv", "label,l,p,s\nA,1,2,inf", "line 2 has 'inf'"),
        ("a.csv", "label,l,p,s\nA,1,2,1e30", "'A' is missing or beyond"),
        ("a.csv", "label,l,p,s\nA,1,5,2,5,3,5", "more than 4 cells"),
        ("a.csv", "label;l;p;s\nA;1,204;35;7", "'1,204' may have a decimal or a thousands mark"),
        ("a.csv", "label,l,p,s\nA,1,2,3\nMean,1,2,3", "summary"),
        ("a.csv", "label,l,p,s\nA,1,2,3\nExported today", "line 3.*lacks coordinates"),
        ("a.csv", 'label,l,p,s,note\nA,1,2,3,"open\nB,1,2,3,', "line 2 is badly quoted"),
        ("a.csv", "label,l,p,s,defined\nA,1,2,3,maybe", "'maybe' as defined"),
        ("a.csv", "label,l (cm),p (cm),s (cm)\nA,1,2,3", "unexpected unit"),
        ("a.csv", "x,y,z,x,y,z\n1,2,3,4,5,6", "two sets"),
        ("a.csv", "i,j,k\n1,2,3", "--landmark-space voxel0 or voxel1"),
        ("a.csv", "1,10,20,30\n2,10,20,30", "under a header"),
        ("a.csv", "slice,row,column\n1,2,3", "line 1.*neither a point nor a known header"),
        ("a.txt", "slice row column\n1 2 3", "line 1.*neither a point nor a known header"),
        ("a.csv", "#DIV/0!,2,3\n1,2,3", "line 1.*neither a point nor a known header"),
        ("a.csv", "label,l,p,s\né,1,2,3".encode("cp1252"), "save it as UTF-8"),
        ("a.fcsv", FCSV_RAS, "does not say which space"),
        ("a.fcsv", "# CoordinateSystem = IJK\n" + FCSV_RAS, "'IJK'"),
        ("a.txt", "point\n3\n1 2 3\n4 5 6\n", "announces 3 points"),
        ("a.txt", "point\n1\n1,5 2 3\n", "'1,5'"),
        ("a.txt", "point\n999999999\n1 2 3\n", "limit"),
        ("a.txt", "index\n1\n1 2 3\n", "need their image"),
        ("a.json", markups([1, 2, 3])[:-5], "not valid JSON"),
        ("a.json", "[1, 2]", "not laid out as a Slicer markups file"),
        ("a.json", markups([1, 2]), "'A' has .* give three numbers"),
        ("a.json", markups([1, 2, 3], coordinateUnits="cm"), "unit is 'cm'"),
        ("a.tag", TAG.format(1) + '1 2 3 ""\n1 2 ""', "line 7"),
        ("a.tag", TAG.format(2) + '1 2 3 4 5 6 "";', "two volumes"),
    ],
)
def test_a_doubtful_file_is_refused_in_one_line(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=rf"^fixed landmarks .*{name}: .*{cause}.*\Z"):
        load(tmp_path, name, text)


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        load_landmarks(tmp_path / "a.csv", "points")
    monkeypatch.setattr(landmark_geometry, "MAX_POINTS", 2)
    with pytest.raises(InputError, match="more than 2 points"):
        load(tmp_path, "a.csv", "l,p,s\n" + "1,2,3\n" * 3 + "never reached")


def test_sources_other_than_files():
    landmarks = Landmarks(POINTS)
    assert load_landmarks(landmarks, "points", space="ras") is landmarks
    with pytest.raises(InputError, match="does not say its space"):
        load_landmarks(POINTS, "points")
    with pytest.raises(InputError, match="'world' is not a space"):
        load_landmarks(landmarks, "points", space="world")


def test_a_tag_pair(tmp_path):
    path = tmp_path / "a.tag"
    path.write_text(TAG.format(2) + ' 1 2 3 4 5 6 ""\n 7 8 9 10 11 12 "50% in; deep" %Time 17:41:07;\n')
    first, second = load_tag_pair(path)
    assert first.points_mm.tolist() == [[-1, -2, 3], [-7, -8, 9]]
    assert second.points_mm.tolist() == [[-4, -5, 6], [-10, -11, 12]]
    assert first.labels == second.labels == ("1", "50% in; deep")
    path.write_text(TAG.format(1) + "1 2 3;")
    with pytest.raises(InputError, match="one volume"):
        load_tag_pair(path)


@QUICK
@given(
    rows=st.lists(
        st.tuples(st.text("aé肺 ,;|\t\n\"'=+-@#1.", max_size=6), st.none() | st.tuples(*[st.floats(-2000, 2000)] * 3)),
        min_size=1,
        max_size=4,
    ),
    suffix=st.sampled_from([".csv", ".mrk.json", ".fcsv"]),
)
@example([("Median", (1.204, 0, 0)), ("# 1", None), ("'=1", (1e-7, 0, 0))], ".csv")
def test_written_points_read_back_exactly(tmp_path_factory, rows, suffix):
    written = Landmarks([point or [np.nan] * 3 for _, point in rows], [label for label, _ in rows])
    path = tmp_path_factory.getbasetemp() / f"points{suffix}"
    write_landmarks(written, path)
    read = load_landmarks(path, "points")
    np.testing.assert_array_equal(read.points_mm, written.points_mm)
    assert read.labels == written.labels


@QUICK
@given(
    points=st.lists(st.tuples(*[st.integers(-200_000, 200_000).map(lambda n: n / 100)] * 3), min_size=1, max_size=4),
    columns=st.permutations(range(4)),
    separator=st.sampled_from([",", ";", "\t", "|", "  "]),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Lung study, visit 2\n\n"]),
    gap=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_spreadsheet_form_gives_the_same_points(tmp_path_factory, points, columns, separator, decimal, title, gap):
    rows = [["Label", "L", "P", "S"]] + [["A", *(f'"{x:.2f}"'.replace(".", decimal) for x in row)] for row in points]
    text = title + gap.join(separator.join(row[column] for column in columns) for row in rows)
    np.testing.assert_array_equal(load(tmp_path_factory.getbasetemp(), "table.csv", text).points_mm, points)


@QUICK
@given(
    start=st.sampled_from(["", "label,l,p,s\n", "x y z\n", "point\n1\n", TAG.format(1), FCSV_COLUMNS, '{"markups":']),
    rest=st.lists(st.sampled_from([*'12.,;- \t\n"#%e[]{}\0', "1,2,3", "1 2 3"])).map("".join),
    name=st.sampled_from(["any.csv", "any.tag", "any.json", "any.fcsv"]),
)
def test_any_text_gives_points_or_a_one_line_refusal(tmp_path_factory, start, rest, name):
    try:
        landmarks = load(tmp_path_factory.getbasetemp(), name, start + rest, space="lps")
    except InputError as refusal:
        assert len(str(refusal).splitlines()) == 1
    else:
        assert np.isfinite(landmarks.points_mm[landmarks.placed]).all()


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["=h"], [["=1+1", " +A1", "-x", "@x", "\tx", "a=b", "-1.50", -2.5, -3, None]])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["'=h"],
        ["'=1+1", "' +A1", "'-x", "'@x", "'\tx", "a=b", "-1.50", "-2.5", "-3", ""],
    ]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(InputError, match=r"a\.xlsx.*\.mrk\.json"):
        write_landmarks(Landmarks(POINTS), tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.skipif(not DATA.is_dir(), reason="the third-party data sets are not beside the checkout")
def test_real_files():
    inhale, exhale = (load_landmarks(DATA / f"lung/dirlab01/{n}-expert.csv", "points") for n in ("inhale", "exhale"))
    assert np.linalg.norm(inhale.points_mm - exhale.points_mm, axis=1).mean() == pytest.approx(3.89, abs=0.005)
    mr, ultrasound = load_tag_pair(next(DATA.glob("resect/*/Case2-MRI-beforeUS.tag")))
    assert np.linalg.norm(mr.points_mm - ultrasound.points_mm, axis=1).mean() == pytest.approx(5.68, abs=0.005)
    assert [len(load_tag_pair(DATA / f"formats/tag/{name}.tag")[1]) for name in ("ibis", "bite-us-to-us")] == [5, 10]
    assert load_landmarks(DATA / "formats/tag/custusx-labels.tag", "points").labels == tuple("ABCDEF")
    np.testing.assert_allclose(
        load_landmarks(DATA / "formats/elastix/followup-fixed-points.txt", "points").points_mm,
        load_landmarks(DATA / "lung/followup/baseline-expert.csv", "points").points_mm,
    )
