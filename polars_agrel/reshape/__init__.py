"""Between long ratings and the other shapes in which they are kept."""
