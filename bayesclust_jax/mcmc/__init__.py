"""Samplers for any family and partition prior."""
