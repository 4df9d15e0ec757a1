"""A file's bytes go in, and upright sRGB pixels and the date of capture come out."""
