from pathlib import Path

import pytest

from backend.clinic import Clinic
from backend.helpers import QUICK
from neuralreg import register
from neuralreg.phantoms.breathing import breathing_phantom


@pytest.fixture(scope="session")
def chest():
    return breathing_phantom(spacing_mm=5.0)


@pytest.fixture(scope="session")
def chest_result(chest):
    landmarks = {"fixed_landmarks": chest.fixed_landmarks, "moving_landmarks": chest.moving_landmarks}
    return register(chest.fixed, chest.moving, settings=QUICK, **landmarks)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not (folder / "pairs.json").exists():
        pytest.skip("the real scans in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    return Clinic.make(tmp_path_factory.mktemp("clinic"))
