"""The course's hand-derived formulas, in plain NumPy. They exist to be compared with autodiff.

x and y have shape (m,). X is the design matrix (m, n + 1), with its column of ones.
"""

import numpy as np

from jaxreg.arrays import Floats


def cost(w: float, b: float, x: Floats, y: Floats) -> float:
    """J(w, b) = 1/(2m) Σ (w x + b − y)²"""
    return float(np.sum((w * x + b - y) ** 2) / (2 * len(x)))


def cost_through_origin(w: float, x: Floats, y: Floats) -> float:
    """J(w) = 1/(2m) Σ (w x − y)²"""
    return float(np.sum((w * x - y) ** 2) / (2 * len(x)))


def partial_theta_0(theta: Floats, x: Floats, y: Floats) -> float:
    """∂J/∂θ₀ = 1/m Σ (h(x) − y)"""
    return float(np.sum(theta[0] + theta[1] * x - y) / len(x))


def partial_theta_1(theta: Floats, x: Floats, y: Floats) -> float:
    """∂J/∂θ₁ = 1/m Σ (h(x) − y) x"""
    return float(np.sum((theta[0] + theta[1] * x - y) * x) / len(x))


def partial_theta_j(theta: Floats, X: Floats, y: Floats, j: int) -> float:
    """∂J/∂θⱼ = 1/m Σ (h(x) − y) xⱼ"""
    return float(np.sum((X @ theta - y) * X[:, j]) / len(X))


def partial_w_in_sums(w: float, b: float, x: Floats, y: Floats) -> float:
    """∂J/∂w = (ΣX² w + ΣX b − ΣXY) / m"""
    return float((np.sum(x**2) * w + np.sum(x) * b - np.sum(x * y)) / len(x))


def partial_b_in_sums(w: float, b: float, x: Floats, y: Floats) -> float:
    """∂J/∂b = ΣX/m w + b − ΣY/m"""
    return float(np.sum(x) / len(x) * w + b - np.sum(y) / len(x))


def best_w(x: Floats, y: Floats) -> float:
    """w₀ = (m ΣXY − ΣX ΣY) / (m ΣX² − (ΣX)²)"""
    m = len(x)
    return float((m * np.sum(x * y) - np.sum(x) * np.sum(y)) / (m * np.sum(x**2) - np.sum(x) ** 2))


def best_b(x: Floats, y: Floats) -> float:
    """b₀ = ΣY/m − ΣX/m w₀"""
    return float(np.sum(y) / len(x) - np.sum(x) / len(x) * best_w(x, y))


def update(theta: Floats, X: Floats, y: Floats, alpha: float) -> Floats:
    """θⱼ := θⱼ − α ∂J/∂θⱼ, for every j at once"""
    partials: Floats = np.array([partial_theta_j(theta, X, y, j) for j in range(len(theta))])
    return theta - alpha * partials
