"""Looking ahead: where the tool is, what it meets next, and the feed that this allows."""
