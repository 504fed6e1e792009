"""The constants and the functions of gpustream.h, without their prefix. Generated: do not edit."""

import ctypes
from typing import Final

OK: Final = 0
TIMEOUT: Final = 1
END: Final = 2
TORN: Final = 3
CANCELLED: Final = 4
ERROR_HANDLE: Final = -1
ERROR_ARGUMENT: Final = -2
ERROR_STATE: Final = -3
ERROR_KEY: Final = -4
ERROR_VALUE: Final = -5
ERROR_CAPACITY: Final = -6
ERROR_MEMORY: Final = -7
ERROR_FILE: Final = -8
ERROR_NO_DEVICE: Final = -9
ERROR_DEVICE: Final = -10
ERROR_OVERFLOW: Final = -11
ERROR_LIBRARY: Final = -12
ERROR_CARD: Final = -13
ERROR_LIMIT: Final = -14
ERROR_HUNG: Final = -15
ERROR_INTERNAL: Final = -16
FOREVER: Final = 4294967295
AFTER_OVERFLOW: Final = 1
VALID_UNCERTAIN: Final = 2
UNVERIFIED: Final = 4
AFTER_RESTART: Final = 8
MEMORY_HOST: Final = 0
MEMORY_CUDA: Final = 1
MEMORY_OPENCL: Final = 2
RESULT_NONE: Final = 0
RESULT_FLOAT32: Final = 1
RESULT_FLOAT64: Final = 2
RESULT_COMPLEX64: Final = 3
RESULT_UINT8: Final = 4
RESULT_INT16: Final = 5
RESULT_INT64: Final = 6
HEADER_MISSING: Final = 1
HEADER_DAMAGED: Final = 2
LEVEL_MIN: Final = 0
LEVEL_MAX: Final = 1
LEVEL_MEAN: Final = 2
LEVEL_RMS: Final = 3
LEVEL_CLIPPED: Final = 4
LEVEL_BEYOND: Final = 5
LEVEL_SAMPLES: Final = 6
LEVEL_SUM: Final = 7
LEVEL_SQUARES_HIGH: Final = 8
LEVEL_SQUARES_LOW: Final = 9
LEVELS: Final = 10
READER_IN_ORDER: Final = 0
READER_NEWEST: Final = 1
LOG_OFF: Final = 0
LOG_ERROR: Final = 1
LOG_WARNING: Final = 2
LOG_INFO: Final = 3

UINT64 = ctypes.c_uint64
INT64 = ctypes.c_int64
UINT32 = ctypes.c_uint32
INT32 = ctypes.c_int32
DOUBLE = ctypes.c_double
POINTER = ctypes.c_void_p

PARAMETERS: Final[dict[str, list[type]]] = {
    "config_new": [POINTER],
    "config_free": [UINT64],
    "config_set": [UINT64, POINTER, POINTER],
    "config_set_int": [UINT64, POINTER, INT64],
    "config_set_double": [UINT64, POINTER, DOUBLE],
    "config_set_array": [UINT64, POINTER, POINTER, UINT64],
    "config_set_cuda_context": [UINT64, POINTER],
    "config_set_opencl_context": [UINT64, POINTER, POINTER],
    "config_adopt_card": [UINT64, POINTER, INT32],
    "open": [UINT64, POINTER],
    "close": [UINT64],
    "start": [UINT64],
    "stop": [UINT64],
    "cancel": [UINT64],
    "calibrate": [UINT64, UINT64, POINTER],
    "recording_start": [UINT64, POINTER, UINT64, UINT64],
    "recording_stop": [UINT64],
    "reader_open": [UINT64, UINT32, UINT32, POINTER],
    "reader_close": [UINT64],
    "get_int": [UINT64, POINTER, POINTER],
    "get_ints": [UINT64, POINTER, POINTER, UINT64],
    "get_double": [UINT64, POINTER, POINTER],
    "get_string": [UINT64, POINTER, POINTER, UINT64],
    "acquire": [UINT64, UINT32, POINTER],
    "acquire_on": [UINT64, UINT32, UINT64, POINTER],
    "acquire_handle": [UINT64, UINT32, POINTER],
    "release": [UINT64],
    "release_on": [UINT64, UINT64],
    "read_samples": [UINT64, POINTER, UINT64],
    "read_valid": [UINT64, POINTER, UINT64],
    "read_result": [UINT64, POINTER, UINT64],
    "read_result_bytes": [UINT64, POINTER, UINT64],
    "read_stage": [UINT64, POINTER, POINTER, UINT64],
    "read_stage_bytes": [UINT64, POINTER, UINT64, POINTER, UINT64],
    "pinned_alloc": [UINT64, UINT64, POINTER],
    "pinned_register": [UINT64, UINT64, UINT64],
    "pinned_free": [UINT64, UINT64],
    "buffer_get": [UINT64, POINTER, POINTER],
    "view_line": [UINT64, UINT64, POINTER],
    "view_records": [UINT64, UINT64, UINT64, POINTER],
    "view_stage": [UINT64, POINTER, POINTER],
    "export_dlpack": [UINT64, POINTER, POINTER],
    "get_writing_event": [UINT64, POINTER],
    "set_writing_event": [UINT64, UINT64],
    "add_reading_event": [UINT64, UINT64],
    "get_reading_events": [UINT64, POINTER, UINT64, POINTER],
    "sync": [UINT64, UINT32, UINT32],
    "event_new": [POINTER],
    "event_finish": [UINT64],
    "event_wait": [UINT64, UINT32],
    "event_free": [UINT64],
    "external_push": [UINT64, POINTER, UINT64, UINT32, POINTER],
    "external_push_planar": [UINT64, POINTER, POINTER, UINT64, UINT32, POINTER],
    "external_lend": [UINT64, UINT32, POINTER, POINTER],
    "external_commit": [UINT64, UINT64],
    "external_overflow": [UINT64],
    "external_end": [UINT64],
    "card_lock": [UINT64, UINT32, POINTER, POINTER],
    "card_unlock": [UINT64],
    "card_trigger": [UINT64, UINT32],
    "last_error": [UINT64, POINTER, UINT64],
    "version": [POINTER, UINT64],
    "devices": [POINTER, UINT64],
    "log_level": [UINT32],
    "log_poll": [POINTER, POINTER, UINT64],
    "log_callback": [POINTER, POINTER],
    "labview_reserve": [POINTER],
    "labview_unreserve": [POINTER],
    "labview_abort": [POINTER],
    "labview_open": [UINT64, POINTER, POINTER],
    "labview_acquire": [UINT64, UINT32, POINTER, POINTER],
    "stage_address": [UINT64, POINTER, POINTER],
    "sample_index": [UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "sample_index_1ch": [UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "sample_index_2ch": [UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "sample": [POINTER, UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "sample_1ch": [POINTER, UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "sample_2ch": [POINTER, UINT64, UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "record_start": [UINT64, UINT64, UINT64, UINT64, UINT64, POINTER],
    "line_start": [UINT64, UINT64, UINT64, UINT64, POINTER],
    "buffer_samples": [UINT64, UINT64, UINT64, UINT64, POINTER],
    "buffer_bytes": [UINT64, UINT64, UINT64, UINT64, POINTER],
    "valid_bytes": [UINT64, POINTER],
    "line_valid": [POINTER, UINT64, POINTER],
    "marker_slot": [UINT32, POINTER],
    "sim_sample": [UINT64, UINT64, POINTER],
}
