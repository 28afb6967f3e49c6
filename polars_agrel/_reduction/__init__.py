"""Batches, sorting, merging and threads: how ratings shrink. It knows no input rule."""
