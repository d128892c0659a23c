import pytest

from tests.support.served import served  # noqa: F401
from tests.support.upstream import Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server
