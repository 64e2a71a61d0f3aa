"""From problems to guarded answers: the searches that each one needs, batched over machines."""
