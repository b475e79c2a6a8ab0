"""Judging written mathematics: from a note's text to a verdict on each `=` in it."""
