"""Occupancy records: writing them, reading them, and streaming them through tf.data."""
