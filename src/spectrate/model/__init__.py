"""The fitted model as plain data, and what follows from it."""
