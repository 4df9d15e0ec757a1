"""Reads English words into a query graph.

`detection` tells English from other languages, and `spelling` mends slips. `brief` takes off the `purpose`
and the `framing`. `pieces` cuts what remains into noun phrases and `cues`, from which `sentence` and
`builder` make the phrases and relations.
"""
