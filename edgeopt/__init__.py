"""edgeopt: the best safe spindle speed and feed for CNC machines.

Its interfaces are the `edgeopt` command, MQTT and SQL. The modules in here are internal.
"""

__version__ = "0.3.0"
__all__ = ["__version__"]
