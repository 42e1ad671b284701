import pytest

from general_controller.strategies import STRATEGIES


@pytest.fixture(params=STRATEGIES)
def name(request):
    return request.param
