"""The check that a call is refused."""

import contextlib

import pytest

from support.binding import Error


@contextlib.contextmanager
def refused(status, *words):
    """Expects the block to raise an `Error` that has `status`, and each of `words` in its text."""
    with pytest.raises(Error) as caught:
        yield
    assert caught.value.status == status, caught.value.text
    assert all(word in caught.value.text for word in words), caught.value.text
