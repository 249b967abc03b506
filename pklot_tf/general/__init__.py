"""The bundled occupancy model: its network, training data and recipe."""
