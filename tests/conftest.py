"""Command-line options, markers and the `isa` fixture."""

import pytest

import simdpool

pytest.register_assert_rewrite("tests.checks", "tests.processes")

# These import packages that an emulated interpreter does not have.
NEED_MORE_PACKAGES = {"adapters", "test_bench.py", "test_generator.py"}


def pytest_addoption(parser):
    parser.addoption(
        "--emulated",
        action="store_true",
        help="run the reduced suite that suits qemu: fewer problems, and no test marked native",
    )
    parser.addoption(
        "--problems",
        type=int,
        metavar="N",
        help="draw N problems in the Hypothesis test (its long mode)",
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "native: starts processes or works on large arrays; not under --emulated"
    )
    config.addinivalue_line("markers", "memory: caps or measures memory, which a sanitizer's runtime upsets")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("emulated") and collection_path.name in NEED_MORE_PACKAGES:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("emulated"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("native")])
        items[:] = [item for item in items if not item.get_closest_marker("native")]


@pytest.fixture(scope="session")
def emulated(pytestconfig):
    return pytestconfig.getoption("emulated")


@pytest.fixture(params=sorted({kernel.isa for kernel in simdpool.microkernels()}))
def isa(request):
    """Runs the test once for each ISA in the registry, with the library capped at it."""
    if request.param not in simdpool.available_isas():
        pytest.skip(f"this CPU cannot run {request.param}")
    with simdpool.use_isa(request.param):
        yield request.param
