"""From files as people save them to typed tables."""

from spillover.data.reading.applications import read_applications

__all__ = ["read_applications"]
