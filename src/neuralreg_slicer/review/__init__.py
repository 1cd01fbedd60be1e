"""Judging a result: its views, its landmark errors, the reviewer's decision and the report. No widgets here."""
