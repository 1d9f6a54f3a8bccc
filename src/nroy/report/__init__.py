"""A wave in HTML: the whole report, and a summary for notebooks."""

from nroy.report.page import summary_html, write_report

__all__ = ["summary_html", "write_report"]
