"""Encoded rows: where they live, which are copies, and which are left out."""
