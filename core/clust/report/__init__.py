"""The run's report: one HTML file that needs no network."""

from clust.report.page import build_report, shows_items

__all__ = ["build_report", "shows_items"]
