"""The annotation paper: its network, training, fine-tuning and experiments."""
