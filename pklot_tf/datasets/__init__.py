"""Readers for labelled frames. Each keeps its dataset's quirks to itself."""
