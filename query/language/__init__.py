"""English, the structured form, a sketch or an example photo goes in, and a query graph comes out."""
