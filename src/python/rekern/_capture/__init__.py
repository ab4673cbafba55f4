"""Turns what PyTorch does into calls of rekern.h. It is imported after PyTorch."""
