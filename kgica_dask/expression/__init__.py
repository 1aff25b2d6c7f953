"""A matrix made ready: its scale, its filters, its probes and the design of its samples."""
