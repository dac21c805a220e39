"""Frames of numbers, categories and dates as the finite matrices that kernels take."""

from spectrate.encoding.table import Encoding

__all__ = ["Encoding"]
