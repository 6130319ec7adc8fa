"""Fixtures for pytest. Every run of pytest loads this, so the library is loaded only on use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    import execd


@pytest.fixture(scope="session")
def execd_sandbox(pytestconfig: pytest.Config) -> Iterator["execd.Sandbox"]:
    """The run's one sandbox, whose workdir is pytest's rootdir. Override it for other options."""
    import execd

    with execd.Sandbox(workdir=pytestconfig.rootpath) as opened:
        yield opened


@pytest.fixture
def sandbox(execd_sandbox: "execd.Sandbox") -> Iterator["execd.Runner"]:
    """Runs ephemeral jobs. Those that still run end with the test."""
    with execd_sandbox.with_options(ephemeral=True) as runner:
        yield runner
