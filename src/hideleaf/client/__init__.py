"""The client that protects rows on their owner's machine and sends them to a collector."""
