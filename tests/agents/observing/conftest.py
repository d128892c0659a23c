import pytest

from tests.agents.observing.shop import POLICY


@pytest.fixture
def post(gate):
    gate.load(POLICY)

    def post(document, **headers):
        response = gate.api("observer").post("/observations", document, **headers)
        assert response.status_code == 200, response.content
        return response.json()

    return post
