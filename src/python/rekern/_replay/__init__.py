"""The worker in which rekern runs recorded ops. replay/engine/python.c is its other end."""
