"""The numerical core: cost, QR summary, descent step, repeated squaring, loop and devices."""
