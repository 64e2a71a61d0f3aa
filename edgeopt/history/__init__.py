"""Reads the history back: the case behind an answer, queries, and savings."""
