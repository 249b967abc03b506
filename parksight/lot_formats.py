"""Moved to parksight.lots."""

from parksight.lots import import_lot

__all__ = ["import_lot"]
