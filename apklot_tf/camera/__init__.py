"""From the satellite's view to a camera's."""
