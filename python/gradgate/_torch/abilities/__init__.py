"""The optional things that contracts ask of a PyTorch layer."""
