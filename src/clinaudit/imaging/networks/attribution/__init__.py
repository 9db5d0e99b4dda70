"""Attribution maps of a PyTorch model."""
