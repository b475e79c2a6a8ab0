"""Arithmetic on a formula's values, in NumPy or under a JAX trace.

A value has shape (samples, rows, columns): xᵢ is (m, 1, 1), the column y (1, m, 1), a number (1, 1, 1).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

type Value = Any


class ShapeError(Exception):
    """The shapes do not fit in this notation of a formula. With `certain`, the fault is the formula's."""

    def __init__(self, reason: str, certain: bool = True) -> None:
        super().__init__(reason)
        self.certain = certain


class ProductError(ShapeError):
    """Two matrices cannot be multiplied."""


def library(*values: Value) -> Any:
    return jnp if any(isinstance(value, jax.Array) for value in values) else np


def sign(value: Value) -> Value:
    return library(value).sign(value.real)


def sigmoid(value: Value) -> Value:
    return 1 / (1 + library(value).exp(-value))


def scalar(number: Any) -> Value:
    return number * np.ones((1, 1, 1))


def is_scalar(value: Value) -> bool:
    return bool(value.shape[1:] == (1, 1))


def size(value: Value) -> str:
    return "{}×{}".format(*value.shape[1:])


def by_sample(value: Value, m: int) -> Value:
    """A column with one row for each sample, as one value for each sample."""
    if len(value) == 1 and value.shape[1:] == (1, m):
        return value.reshape(m, 1, 1)
    return value.transpose(1, 2, 0) if value.shape[:2] == (1, m) else value


def as_column(value: Value) -> Value:
    return value.reshape(1, -1, 1) if is_scalar(value) else value


def add(left: Value, right: Value) -> Value:
    if left.shape[1:] != right.shape[1:] and not (is_scalar(left) or is_scalar(right)):
        raise ShapeError(f"a {size(left)} matrix is added to a {size(right)} one")
    return left + right


def multiply(left: Value, right: Value, written: str, m: int, in_sum: bool) -> Value:
    if is_scalar(left) or is_scalar(right):
        return left * right
    rows, columns = left.shape[1:]
    alike = rows == right.shape[1] and (columns == right.shape[2] or 1 in (columns, right.shape[2]))
    if written == "⊙" and alike:
        return left * right
    if columns == right.shape[1]:
        return left @ right
    if alike and rows == m and in_sum and written != "@":
        return left * right
    if left.shape[1:] == right.shape[1:] == (rows, 1) and (
        written in ("·", "@") or m in (len(left), len(right))
    ):
        return left.mT @ right
    raise ProductError(f"a {size(left)} matrix multiplies a {size(right)} one")


def divide(left: Value, right: Value) -> Value:
    if not is_scalar(right):
        raise ShapeError(f"it divides by a {size(right)} matrix", certain=False)
    return left / right


def power(value: Value, exponent: float, in_sum: bool) -> Value:
    """Outside a sum, a vector's square is its squared length."""
    if is_scalar(value) or (in_sum and 1 in value.shape[1:]):
        return value ** (int(exponent) if exponent.is_integer() else exponent)
    if exponent == 2 and 1 in value.shape[1:]:
        return squared_length(value)
    raise ShapeError(f"it takes a power of a {size(value)} matrix", certain=False)


def squared_length(value: Value) -> Value:
    return (value * value).sum(axis=(1, 2), keepdims=True)


def inverse(value: Value) -> Value:
    if is_scalar(value):
        return 1 / value
    is_square = value.shape[1] == value.shape[2] and np.isfinite(value).all()
    if not is_square or not np.all(np.linalg.matrix_rank(value) == value.shape[1]):
        raise ShapeError(f"it inverts a {size(value)} matrix that has no inverse")
    return np.linalg.inv(value)
