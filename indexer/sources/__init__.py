"""Folders and S3 prefixes go in, and the list of files that an index must read or forget comes out."""
