import pytest


@pytest.fixture(params=["site", "gateway_site"])
def either_site(request):
    """On a database, then on a gateway. A plan does not tell SQLite from PostgreSQL."""
    return request.getfixturevalue(request.param)
