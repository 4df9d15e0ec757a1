"""Finds every instance of named things, and writes them as a data set for other tools."""
