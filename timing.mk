# Sources that are yet to go into the lists of their folders.
