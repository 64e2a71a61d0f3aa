"""The engineer's pages: optimising a program, and keeping the tools."""
