"""Tables written back out, with columns added."""
