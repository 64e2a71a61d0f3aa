"""A machine's state over time, and what it learns. It does no I/O, and time is an argument."""
