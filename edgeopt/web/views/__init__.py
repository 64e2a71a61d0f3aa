"""Stored answers, made ready to show in words and pictures."""
