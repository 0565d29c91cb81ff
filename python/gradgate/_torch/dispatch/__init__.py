"""Watches and changes the operators that a layer calls."""
