"""One instance of a PyTorch layer: how it is built, read, written and run."""
