"""Results that the course and its students published, as recomputed to 12 digits."""

import numpy as np
import pytest

import jaxreg
from jaxreg import Dataset, fit, solve, sweep


def assert_close(actual, *expected):
    np.testing.assert_allclose(np.ravel(actual), expected, rtol=2e-10)


def load_table(shared, name):
    return np.loadtxt(shared / "data" / "course" / name, delimiter=",")


@pytest.mark.parametrize("method", ["leap", "rows"])
def test_food_trucks(shared, method):
    data = Dataset(*load_table(shared, "ex1data1.txt").T)
    assert_close(
        [data.cost(theta) for theta in ([0, 0], [-1, 2], [1, 2])], 32.0727338775, 54.2424550820, 75.2033849789
    )
    assert_close(data.gradient([0, 0]), -5.83913505155, -65.3288497456)
    assert_close(data.gradient([0.2, 0.2]), -4.00717505155, -47.4161011811)
    run = fit(data, 0.01, 1500, method=method)
    assert_close(
        [*run.theta, run.cost, run.critical_rate],
        -3.63029143940,
        1.16636235034,
        4.48338825659,
        0.0243238921098,
    )
    assert_close(10_000 * run.predict([3.5, 7]), 4519.76786770, 45342.4501294)
    assert_close(
        run.history.cost[[1, 151, 1351, 1000]], 6.73719046487, 5.31138087661, 4.48795703178, 4.51595550308
    )
    assert_close(run.history.theta[1000], -3.24140214427, 1.12729420243)
    assert run.status == "slow"
    assert_close([*solve(data).theta, solve(data).cost], -3.89578087831, 1.19303364419, 4.47697137598)


def test_portland_houses(shared):
    rows, house = load_table(shared, "ex1data2.txt"), np.array([[1650, 3]])
    X, y = rows[:, :2], rows[:, 2]
    data = Dataset(X, y)
    assert_close(
        [*solve(data).theta, *solve(data).predict(house)],
        89597.9095428,
        139.210674018,
        -8738.01911233,
        293081.464335,
    )
    assert_close(solve(Dataset(X[:, 0], y / 1000)).theta, 71.2704924487, 0.134525287720)
    assert_close(solve(Dataset(X, y / 1000)).theta, 89.5979095428, 0.139210674018, -8.73801911233)

    run = fit(data, 0.1, 400, standardize=True)
    assert_close(
        [*run.scaled_theta, *run.predict(house)], 340412.659574, 109447.795586, -6578.35397090, 293081.464529
    )
    assert_close(fit(data).scaled_theta, 340412.659574, 109447.796470, -6578.35485416)

    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    data, house = Dataset(scaled[:, :2], y), (house - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    run = fit(data, 0.01, 400)
    assert_close(
        [*run.theta, *run.predict(house)], 334302.063993, 100087.116006, 3673.54845093, 289314.620338
    )
    run = fit(data, 0.3, 400, start=run.theta)
    assert_close(
        [*run.theta, *run.predict(house)], 340412.659574, 110631.050279, -6649.47427082, 293081.464335
    )
    assert_close(fit(Dataset(scaled[:, :2], scaled[:, 2]), 0.01, 1000).cost, 0.130703369608)


def test_labs_with_inline_data():
    data = Dataset([1, 2], [300, 500])
    run = fit(data, 0.01, 10_000)
    assert_close([*run.theta, run.critical_rate], 100.011567727, 199.992850751, 0.583592135001)
    assert_close(
        [fit(data, 0.01, steps).cost for steps in (1, 1001, 9001)],
        79274.8125,
        3.41251093192,
        2.89872739143e-05,
    )
    runs = sweep(data, [0.8], 10)
    assert_close([*runs.theta[0], *runs.cost], -29956.6715290, -48453.6513331, 5604224211.96)

    X = [[2104, 5, 1, 45], [1416, 3, 2, 40], [852, 2, 1, 35]]
    run = fit(Dataset(X, [460, 232, 178]), 5e-7, 1000)
    assert_close(run.predict(X), 426.185304972, 286.167472008, 171.467630871)
    assert_close(run.history.cost[[1, 901]], 2529.46295223, 687.690581033)

    x = np.arange(20)
    assert_close(fit(Dataset(x, 1 + x**2), 0.01, 1000).theta, -52.0834102545, 18.6980695356)
    assert_close(fit(Dataset(x**2, 1 + x**2), 1e-5, 10_000).theta, 0.0489644365968, 1.00417493872)


def test_lab_houses(shared):
    rows = load_table(shared, "houses.txt")[1:]  # the labs skip the first line
    data = Dataset(rows[:, :4], rows[:, 4])
    runs = sweep(data, [9.9e-7, 9e-7, 1e-7], 10)
    assert runs.status.tolist() == ["diverged", "slow", "slow"]
    assert_close(runs.critical_rate, 9.16402961787e-07)
    assert_close(runs.history.cost[0, [1, 2, 10]], 95588.3997076, 128212.813993, 1374345.39183)
    assert_close(runs.history.cost[1, [1, 2, 10]], 66461.5835544, 61898.9998333, 35238.5485322)
    assert_close(runs.history.cost[2, [1, 2, 10]], 44231.2652568, 27646.1154027, 2087.34096897)
    run = fit(data, 0.1, 1000, standardize=True)
    assert_close(
        run.scaled_theta[1:] / run.weights, 411.615628927, 0.651965234873, 0.486319317867, 25.7778806875
    )
    assert_close(
        run.scaled_theta, 363.156080808, 110.560397560, -21.2671509582, -32.7071813917, -37.9701590910
    )
    assert_close(run.history.cost[[1, 101, 901]], 57617.0325220, 221.085626640, 219.206824382)
    assert_close(
        solve(data).theta, 220.421533582, 0.268601068059, -32.6200690169, -67.2545387157, -1.47297442917
    )
    assert_close(
        [model.predict([[1200, 3, 1, 40]]) for model in (run, solve(data))], 318.709092320, 318.709092320
    )


def test_forum_cases():
    assert_close(Dataset([2, 3, 4, 5], [7, 6, 5, 4]).cost([0.1, 0.2]), 11.945)
    run = fit(Dataset([5, 2, 4, 5], [1, 6, 4, 2]), 0.01, 1000)
    assert_close([*run.theta, run.cost], 5.21475494959, -0.573345912562, 0.854264259771)
    assert_close(fit(Dataset([5, 2], [1, 6]), 0.1, 10, start=[0.5, 0.5]).theta, 1.70986321934, 0.192293537650)
    data = Dataset([[2, 1, 3], [7, 1, 9], [1, 8, 1], [3, 7, 4]], [2, 5, 5, 6])
    run = fit(data, 0.01, 10, intercept=False)
    assert_close([*run.theta, run.cost], 0.251751381254, 0.537785355488, 0.322821214345, 0.0116463523550)
    assert_close(solve(data, intercept=False).theta, 0.00838574423480, 0.568134171908, 0.486373165618)


def test_advertising(shared):
    rows = np.loadtxt(shared / "data/wild/Advertising.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    tv, radio, newspaper, sales = rows.T

    def model(*columns):
        return solve(Dataset(np.column_stack(columns), sales))

    one = model(tv)
    assert_close(
        [*one.theta, one.r_squared, 2 * 200 * one.cost],
        7.03259354913,
        0.0475366404330,
        0.611875050850,
        2102.53058313,
    )
    assert_close(model(radio).theta, 9.31163809516, 0.202495783392)
    assert_close(model(newspaper).theta, 12.3514070693, 0.0546930984723)
    assert_close(model(tv, radio).theta, 2.92109991241, 0.0457548151011, 0.187994226620)
    assert_close(
        model(tv, radio, tv * radio).theta, 6.75022020308, 0.0191010738310, 0.0288603398999, 0.00108649469799
    )
    full = model(tv, radio, newspaper)
    assert_close(
        [*full.theta, full.r_squared],
        2.93888936946,
        0.0457646454554,
        0.188530016918,
        -0.00103749304248,
        0.897210638179,
    )
    # The standard errors follow from the cost and its Hessian, whose columns are differences of gradients.
    hessian = [full.data.gradient(unit) - full.data.gradient(np.zeros(4)) for unit in 1e3 * np.eye(4)]
    errors = np.sqrt(2 * full.cost / 196 * 1e3 * np.linalg.inv(hessian).diagonal())
    assert_close(errors, 0.311908236322, 0.00139489680697, 0.00861123396730, 0.00587100964709)


def test_cars(shared):
    mpg, power = np.genfromtxt(shared / "data/wild/auto-mpg.data", usecols=(0, 3)).T
    known = ~np.isnan(power)
    model = jaxreg.solve(Dataset(power[known, None] ** [1, 2], mpg[known]))
    assert_close(model.theta, 56.9000997021, -0.466189629947, 0.00123053610077)
