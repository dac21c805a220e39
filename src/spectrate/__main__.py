"""`python -m spectrate` runs the command line."""

from spectrate.cli import program

raise SystemExit(program())
