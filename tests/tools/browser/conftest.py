from tests.support.internet import internet, use  # noqa: F401
