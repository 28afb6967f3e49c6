"""Agreement on measurements."""
