"""Packets, the outbox and the host platform's protocol."""
