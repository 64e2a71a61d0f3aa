"""The history in SQLite: its tables, its migrations, and the one thread that writes."""
