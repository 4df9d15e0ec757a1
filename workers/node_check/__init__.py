"""`deixis check-node`: checks and times this machine on seeded models and synthetic photos."""
