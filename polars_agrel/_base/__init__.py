"""Errors, size limits, shared arguments and result columns: the words that every layer uses."""
