"""From a program and its stock to operations, their speeds, and the top feed of each segment."""
