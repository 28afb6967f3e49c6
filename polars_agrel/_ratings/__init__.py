"""From a frame of ratings to checked, coded and compressed arrays."""
