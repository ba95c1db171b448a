import pytest


@pytest.fixture(autouse=True, scope="package")
def own_cache(tmp_path_factory):
    """So that each run compiles, and leaves nothing behind."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPDIALECT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
