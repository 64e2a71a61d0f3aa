"""From problems to guarded answers: the genetic algorithm, and the steps towards its target."""
