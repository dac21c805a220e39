"""What a column of text means: one parser for files and frames, at fit and at prediction."""
