import pytest

from tests import drawn


@pytest.fixture(scope="session")
def ovals():
    return drawn.ovals


@pytest.fixture(scope="session")
def photo():
    return drawn.photo


@pytest.fixture(scope="session")
def errors():
    return drawn.errors
