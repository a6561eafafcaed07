import pytest

from tests.destinations.fake_stripe import faking


@pytest.fixture
def fake():
    with faking() as running:
        yield running
