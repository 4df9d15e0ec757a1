"""The two pretrained models. Pixels go in and records come out; text goes in and vectors come out."""
