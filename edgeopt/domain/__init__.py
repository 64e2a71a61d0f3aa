"""What a cut is and what makes a setting safe. Pure: no I/O, and time is an argument."""
