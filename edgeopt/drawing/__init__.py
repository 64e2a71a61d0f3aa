"""Turns plain numbers into pictures. Only `pictures` and `studio` are free of matplotlib."""
