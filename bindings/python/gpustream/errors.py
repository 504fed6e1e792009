"""The exceptions: one for each status of the C library that does not mean success."""

from typing import ClassVar

from . import declarations as c


class Error(Exception):
    """The base of all exceptions of this package. The text gives the cause and the cure."""

    #: The `GPUSTREAM_` status that the exception stands for.
    status: ClassVar[int] = c.ERROR_INTERNAL


class EndOfStream(Error):
    """The run has ended, and no buffers are left."""

    status = c.END


class TornError(Error):
    """In direct delivery, the card may have overwritten the buffer while it was read."""

    status = c.TORN


class Cancelled(Error):
    """The stream was cancelled or closed."""

    status = c.CANCELLED


class HandleError(Error):
    """The stream or reader has been closed, or the buffer released."""

    status = c.ERROR_HANDLE


class ArgumentError(Error, ValueError):
    """An argument has the wrong type, or is out of range."""

    status = c.ERROR_ARGUMENT


class StateError(Error):
    """The stream's state or mode does not allow this call."""

    status = c.ERROR_STATE


class UnknownKeyError(Error, LookupError):
    """There is no key or array of that name."""

    status = c.ERROR_KEY


class SettingError(Error, ValueError):
    """A key does not take that value, or settings contradict each other."""

    status = c.ERROR_VALUE


class CapacityError(Error):
    """An array is too small."""

    status = c.ERROR_CAPACITY


class OutOfMemoryError(Error):
    """The host or the device has too little memory."""

    status = c.ERROR_MEMORY


class FileError(Error):
    """A file is missing, empty or damaged, or cannot be written."""

    status = c.ERROR_FILE


class NoDeviceError(Error):
    """The device does not exist, or cannot do what the settings need."""

    status = c.ERROR_NO_DEVICE


class DeviceError(Error):
    """The device has failed."""

    status = c.ERROR_DEVICE


class CardOverflowError(Error):
    """The card has overflowed, and the key `on_overflow` is `stop`."""

    status = c.ERROR_OVERFLOW


class LibraryError(Error):
    """A library is missing, or is the wrong one."""

    status = c.ERROR_LIBRARY


class CardError(Error):
    """The card is missing, is the wrong model, or has failed."""

    status = c.ERROR_CARD


class LimitError(Error):
    """A documented limit was reached."""

    status = c.ERROR_LIMIT


class HungError(Error):
    """A device, a card, a driver or a disk did not answer in time."""

    status = c.ERROR_HUNG


class InternalError(Error):
    """gpustream has found a bug in itself."""

    status = c.ERROR_INTERNAL


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


class ExportError(ArgumentError, BufferError):
    """DLPack cannot give the array in the way that was asked for."""


class StreamWarning(UserWarning):
    """Something that does not stop the work, but that may make its results other than you expect."""


def error_for(status: int, text: str) -> Error:
    """The exception for a status. A status of a newer library gives the base class."""
    return _BY_STATUS.get(status, Error)(text)
