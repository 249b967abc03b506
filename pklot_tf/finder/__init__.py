"""Find parking spaces in a camera's own pictures."""
