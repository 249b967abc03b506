"""The block paper's experiments, reports and published figures."""
