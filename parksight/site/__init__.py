"""Many cameras as one site: settings, the supervisor, merging and limits."""
