"""The PyTorch adapter. Nothing outside this folder imports torch before the user has."""
