"""Spreads a query list over the processes of one machine, or over the actors and shards of a cluster."""
