"""Near-duplicates: resized, recompressed, brightened and trimmed copies, found from the stored records."""
