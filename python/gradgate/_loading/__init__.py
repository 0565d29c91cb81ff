"""Finds and loads the cases in Python files."""
