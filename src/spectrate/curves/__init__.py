"""Learning curves, and every answer that they give, as arithmetic on a pilot's evidence."""
