import pytest
from models.fli_plus.imaged import people, trained


@pytest.fixture(scope="session")
def study():
    return people(12_000, imaged=0.75)


@pytest.fixture(scope="session")
def result(study):
    return trained(study)


@pytest.fixture(scope="session")
def model(result):
    return result.model
