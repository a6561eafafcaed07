import pytest
from hypothesis import HealthCheck, settings

from countersign.simulator import simulating
from tests.browser import chromium, visit  # noqa: F401
from tests.cast import Harbor, Travel

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def simulator():
    with simulating() as running:
        yield running


@pytest.fixture
def travel(db, simulator):
    return Travel(simulator)


@pytest.fixture
def harbor(db, simulator):
    return Harbor(simulator)
