import pytest

pytest.register_assert_rewrite("tests.e2e.helpers", "tests.cluster.helpers")


def pytest_addoption(parser):
    parser.addoption("--chaos-runs", type=int, default=3, help="seeded chaos runs for each mode")
