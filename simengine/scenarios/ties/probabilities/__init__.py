"""The `pairs` policy: a probability for every pair, from one question for each two kinds of person."""
