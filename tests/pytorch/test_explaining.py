"""rekern explain, on ops."""
