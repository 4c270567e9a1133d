"""Hands freed memory back to the system between the steps of a large run."""

import ctypes
import gc
import platform

import pyarrow as pa


def release() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    # glibc keeps what NumPy has freed, and the next step's allocator cannot use it.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
