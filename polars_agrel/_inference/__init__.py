"""Standard errors and intervals for any statistic of subjects."""
