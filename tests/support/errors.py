"""The check that a call is refused."""

import contextlib

import pytest

from gpustream import Error


@contextlib.contextmanager
def refused(status, *words):
    """Expects the block to raise an `Error` that has `status`, and each of `words` in its text."""
    with pytest.raises(Error) as caught:
        yield
    assert caught.value.status == status, str(caught.value)
    assert all(word in str(caught.value) for word in words), str(caught.value)
