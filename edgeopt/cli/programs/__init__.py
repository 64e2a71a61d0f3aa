"""What `edgeopt program` tells: on the terminal, as a table of blocks, and as a report."""
