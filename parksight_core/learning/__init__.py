"""Training plumbing. Importing `backend`, or a module that uses it, imports TensorFlow."""
