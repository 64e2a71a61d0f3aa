"""Reads the tool libraries of CAM systems and controllers, and lists in spreadsheets."""
