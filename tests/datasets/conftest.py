from tests.inputs.conftest import catalog, private_cache, read  # noqa: F401
