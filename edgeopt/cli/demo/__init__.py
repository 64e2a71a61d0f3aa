"""The demo: a broker, simulated machines and the real service, in one process."""
