"""Grouped arithmetic and sorting on flat arrays. It knows nothing of ratings."""
