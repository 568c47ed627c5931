import hashlib

import pytest


@pytest.fixture
def quick_scrypt(monkeypatch):
    """scrypt at its lowest cost, for tests that make many plans with literal credentials."""
    real = hashlib.scrypt
    monkeypatch.setattr(hashlib, "scrypt", lambda password, **cost: real(password, **cost | {"n": 2}))
