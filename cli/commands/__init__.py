"""The commands, each in a file of its name. Arguments go in, and printed results come out."""
