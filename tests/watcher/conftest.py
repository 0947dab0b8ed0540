import pytest


@pytest.fixture
async def admin(control_plane):
    async with control_plane.client() as client:
        yield client
