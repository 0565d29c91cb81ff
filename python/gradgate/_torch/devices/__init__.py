"""The engines that PyTorch layers run on."""
