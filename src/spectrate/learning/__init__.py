"""Learning the kernel from the rows."""
