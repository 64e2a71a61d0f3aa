"""NC programs as text: reading them into moves, and writing new feeds and speeds back."""
