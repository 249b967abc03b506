"""Parking-lot vision."""
