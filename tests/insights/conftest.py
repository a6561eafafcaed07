import pytest

from operations.insights import tallying
from tests import cast


@pytest.fixture
def count():
    """Do the workers' work, the tallies included."""

    def work():
        cast.work()
        cast.sweep()
        tallying.catch_up()

    return work
