"""Simulated machines. Their physics is their own: they share no code with the optimiser."""
