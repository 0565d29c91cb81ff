"""A small library with a few faults, for the pytest plugin and the scaffold."""

from zoo.layers import Attention, Block, Cube, DiceLoss, HastyCube, Marker, Tracked, Unused

__all__ = ["Attention", "Block", "Cube", "DiceLoss", "HastyCube", "Marker", "Tracked", "Unused"]
