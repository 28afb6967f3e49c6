"""Statistics as aggregating expressions, which run the frame functions on many groups at once."""
