"""The HTTP API. Each route reads its request, calls what the commands call, and answers."""
