"""Agreement on measurements: a file for each statistic, and private ones for what they are made of."""
