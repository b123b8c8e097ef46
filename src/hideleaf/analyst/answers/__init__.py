"""Learn from sampled questions. Everything here starts from one tally of their outputs."""
