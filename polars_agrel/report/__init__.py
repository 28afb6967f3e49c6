"""Public results put into words."""
