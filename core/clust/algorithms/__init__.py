"""Routines that plugins build on: graph weights, the layout, k-means and merge trees."""
