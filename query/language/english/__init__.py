"""Reads English words into a query graph.

`language_id` tells English from other languages, and `spelling` corrects typos. `brief` removes the `purpose`
and the `framing`. `chunking` cuts what remains into noun phrases and `cues`, from which `sentence` and
`builder` make the phrases and relations.
"""
