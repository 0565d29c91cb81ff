"""Checks in the caller's own process."""
