"""Making a model right on one camera, from a person's labels."""
