"""The adapter for every other framework: any arrays that speak DLPack or the buffer protocol."""

from gradgate._black_box.build import black_box_subject, is_black_box

__all__ = ["black_box_subject", "is_black_box"]
