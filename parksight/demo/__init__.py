"""The demo, and the synthetic car park that it and the tests draw."""
