"""Lets a query use what the archive already knows: its people, places, dates, cameras and words.

`resolver` is the one step between parsing and encoding. It finds the `mentions` of the `vocabulary` and of
`dates` in the text, and builds one of the `readings` for each way to take them. `retriever` ranks a photo by
its best reading, from the `tag_matches` of its metadata and the boxes of its `named_regions`.
"""
