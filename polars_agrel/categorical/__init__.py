"""Agreement on categories."""
