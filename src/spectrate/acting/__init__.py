"""Acting on a fitted model: explain it, choose the next rows to label, and check it later."""
