"""The U-Nets, their presets and their training."""
