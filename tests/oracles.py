"""Independent reference implementations in NumPy, and ill-conditioned data to test on."""

import jax
import numpy as np
import optax


def make_design_matrix(X, intercept=True):
    X = np.asarray(X, float).reshape(len(X), -1)
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


def run_reference_descent(A, y, rate, steps, start=None, momentum=0.0, dtype=float):
    """Return theta after 0, 1, ... `steps` simultaneous updates."""
    A, y = A.astype(dtype), np.asarray(y, dtype)
    thetas, velocity = [np.zeros(A.shape[1], dtype) if start is None else np.array(start, dtype)], 0
    for _ in range(steps):
        velocity = momentum * velocity + A.T @ (A @ thetas[-1] - y) / len(y)
        thetas.append(thetas[-1] - rate * velocity)
    return np.array(thetas, float)


def compute_reference_cost(A, y, theta):
    return np.mean((theta @ A.T - y) ** 2, axis=-1) / 2


def compute_critical_rate(A, momentum=0.0):
    return 2 * (1 + momentum) * len(A) / np.linalg.norm(A, 2) ** 2


def assert_same_theta(actual, expected, A, y):
    """1e-9 relative in each coefficient, or 1e-12 x rms(y) / rms(column) for those near zero."""
    with np.errstate(divide="ignore"):
        floor = 1e-12 * np.sqrt(np.mean(np.square(y)) / np.mean(A**2, axis=0))
    tolerance = np.maximum(1e-9 * np.abs(expected), floor)
    assert (np.abs(actual - expected) <= tolerance).all(), (
        actual,
        expected,
        np.abs(actual - expected) / tolerance,
    )


DATA_KINDS = ("plain", "timestamps", "scales", "duplicates", "one-hot", "wide", "constant")


def make_ill_conditioned_data(kind, seed, m=40):
    generator = np.random.default_rng(seed)
    X = generator.normal(3, 2, (3 if kind == "wide" else m, 4))
    y = X @ generator.normal(size=4) + generator.normal(5, 1, len(X))
    if kind == "timestamps":
        X[:, seed % 4] = 1.7e9 + 3600 * X[:, seed % 4]
    elif kind == "scales":
        X *= generator.permutation([1e-6, 1e-2, 1e2, 1e6])
    elif kind == "duplicates":
        X[:, 3] = X[:, 0]
    elif kind == "one-hot":
        X[:, 1:] = np.eye(3)[np.arange(m) % 3]
    elif kind == "constant":
        X[:, 2] = 0.1
    return X, y


def run_optax_loop(optimizer, A, y, steps, batch_size=None, seed=0, loss=optax.l2_loss, l2=0.0):
    """Theta after 0, 1, ... `steps` updates of an optax optimizer, called from Python."""

    def compute_cost(theta, A_batch, y_batch):
        return loss(A_batch @ theta, y_batch).mean() + l2 * (theta[1:] ** 2).sum() / (2 * len(y))

    @jax.jit
    def update(theta, state, A_batch, y_batch):
        change, state = optimizer.update(jax.grad(compute_cost)(theta, A_batch, y_batch), state, theta)
        return optax.apply_updates(theta, change), state

    generator = np.random.default_rng(seed)
    order = np.concatenate([generator.permutation(len(y)) for _ in range(steps)])
    with jax.enable_x64(True):
        thetas = [jax.numpy.zeros(A.shape[1])]
        state = optimizer.init(thetas[0])
        for step in range(steps):
            rows = order[step * batch_size : (step + 1) * batch_size] if batch_size else slice(None)
            theta, state = update(thetas[-1], state, A[rows], y[rows])
            thetas.append(theta)
    return np.array(thetas)
