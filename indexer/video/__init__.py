"""A video's file goes in, and its metadata and the frames that show something new come out."""
