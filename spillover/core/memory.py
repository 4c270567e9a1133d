"""Memory between and during the steps of a large run."""

import ctypes
import gc
import platform
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

# A process that has never held this many bytes has little to hand back, and a collection takes as long as a step.
SMALL = 2**30


def release() -> None:
    """Hand what was freed back to the system."""
    if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) < SMALL:
        return
    gc.collect()
    pa.default_memory_pool().release_unused()
    # glibc keeps what NumPy has freed, and the next step's allocator cannot use it.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def uncollected() -> Iterator[None]:
    """For a loop that makes many objects and no cycles, where Python's search for cycles takes most of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
