"""`solve`, `fit`, `sweep`, `cost_grid` and their results."""
