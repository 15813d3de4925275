"""Marks for tests that need what the dev extra leaves out."""

import os
from importlib.util import find_spec

import pytest

# In CI they must run, so there a missing torch is a failure.
HAS_TORCH = find_spec("torch") is not None or bool(os.environ.get("CI"))
needs_torch = pytest.mark.skipif(
    not HAS_TORCH, reason="torch, of the train and tune extras, is not installed"
)
