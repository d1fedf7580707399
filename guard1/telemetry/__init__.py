"""Counts on their way ashore: packets, the outbox, alerts, remote commands and the host's protocol."""
