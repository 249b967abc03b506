"""What happened at a site: written by `output`, and read by `figures` and `exports`."""
