"""Judging Python functions: a cost, a gradient, a step, a descent loop or a closed form."""
