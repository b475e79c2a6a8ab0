"""Arguments in, tables and JSON out. Commands import JAX only when they run."""
