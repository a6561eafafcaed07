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


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that start processes or a browser take longest. They go first, so that no worker ends alone."""
    slow = {item.path for item in items if {"countersign", "stack", "chromium", "services"} & set(item.fixturenames)}
    items.sort(key=lambda item: (item.path not in slow, item.path))
