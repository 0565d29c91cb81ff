"""Optimisers and training loops, as the harness sees them (harness/subject/trainer.h)."""
