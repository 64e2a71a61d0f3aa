"""The running service: its decision loop, what it sends out, and how it is kept alive."""
