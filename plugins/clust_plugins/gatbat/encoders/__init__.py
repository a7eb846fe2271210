"""Frozen, pretrained image encoders."""
