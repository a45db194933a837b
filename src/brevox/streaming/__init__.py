"""Verification that listens, and stops as soon as the evidence is enough or will not be."""

from brevox.streaming.arrival import RawPcm, read_chunks
from brevox.streaming.stream import Stream
from brevox.streaming.update import Update

__all__ = ["RawPcm", "Stream", "Update", "read_chunks"]
