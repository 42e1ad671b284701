import pytest

from archscout.models.classifier import Classifier
from archscout.models.delivery import deliver
from models.tiny_model import tiny_parts


@pytest.fixture(scope="session")
def parts():
    return tiny_parts()


@pytest.fixture(scope="session")
def model_folder(parts, tmp_path_factory):
    """One export serves all tests. None may change it."""
    folder = tmp_path_factory.mktemp("run") / "model"
    deliver(parts, folder)
    return folder


@pytest.fixture
def classifier(model_folder):
    return Classifier.load(model_folder)
