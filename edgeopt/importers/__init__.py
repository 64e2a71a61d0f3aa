"""Files that other programs wrote: tables, tool libraries and tap tests."""
