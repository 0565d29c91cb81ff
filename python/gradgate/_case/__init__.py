"""What a user writes: a layer, its inputs and its declarations, and the case that they become."""
