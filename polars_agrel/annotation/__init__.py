"""From ratings to decisions: the best label, the bad rater, and whether a model can stand in."""
