"""Starts Ray or a child process, and keeps a worker alive on each core or GPU that it offers."""
