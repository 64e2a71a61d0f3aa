"""Turns plain numbers into pictures. Only `pictures` and `process` are free of matplotlib."""
