"""Train the model that finds cells. Only `trainer` needs PyTorch."""
