"""An audit's arguments, checked against its table."""
