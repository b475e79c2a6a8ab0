"""The page's chart of the rows, which shows the predictions of any theta beside the targets."""

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.data.powers import powers
from jaxreg.plots.framing import drawable, window
from jaxreg.plots.line import sample_note
from jaxreg.plots.page_axes import Json, axis_around, rounded
from jaxreg.plots.plot_data import PlotData

ROWS = 500
MAX_RANK = 40  # with more parameters, only this many rows are drawn, which bounds the page's size
CURVE_POINTS = 80
TITLES = {
    "line": "The line and its errors",
    "curve": "The curve and its errors",
    "predicted": "Predicted against actual",
}


class RowChart:
    """A sample of the rows, and what the script needs to predict them.

    One input column is drawn against the target, with a line or a curve. Any more are drawn as predicted
    against actual, because no line in two dimensions has their errors.

    The predictions of theta are `best + Q @ coordinates(theta)`, where QR is the design matrix. Unlike
    theta itself, these factors can be rounded to a few digits even if the features are badly scaled.
    """

    def __init__(self, plot_data: PlotData) -> None:
        self._data, self._optimum = data, optimum = plot_data.data, plot_data.optimum
        self._X, self._y = data.sample(ROWS if len(optimum.theta) <= MAX_RANK else MAX_RANK)
        if len(data.features) == 1:
            self.kind = "line"
        else:
            self.kind = "curve" if len(data.inputs) == 1 and data.inputs[0].degree > 1 else "predicted"
        self._origin = [] if optimum.has_intercept else [0.0]
        along = self._line_features()
        self._line_x, features = along[:, 0], np.vstack([self._X, along])
        self._best = optimum.predict(features)
        if optimum.has_intercept:
            features = np.column_stack([np.ones(len(features)), features])
        self._Q, self.R = np.linalg.qr(features)

    def _line_features(self) -> Floats:
        """The features (k, n) of the points through which the line or the curve is drawn."""
        if self.kind == "predicted":
            return self._X[:0]
        ends = window(np.append(self._X[:, 0], self._origin))
        if self.kind == "line":
            return np.array(ends)[:, None]
        return powers(self._data.inputs, False, np.linspace(*ends, CURVE_POINTS)[:, None])

    def coordinates(self, theta: Floats) -> list[list[float]]:
        """How far the predictions of each theta (k, p) are from the optimum's, in the basis Q."""
        with np.errstate(all="ignore"):  # a diverged run
            return rounded(drawable((theta - self._optimum.theta) @ self.R.T), 5)

    def caption(self) -> str:
        text = sample_note(self._data, len(self._y)).capitalize()
        if self.kind == "predicted":
            text += ", predicted from all the features. On the dashed line, a prediction is exact."
        else:
            text += f". The dashed {self.kind} is the optimum's."
        if self._data.weighted:
            text += " In the cost, each error counts by its row's sample weight."
        return text

    def to_dict(self) -> Json:
        target, y = self._data.target, self._y
        fitted = self._best[: len(y)]
        if self.kind == "predicted":
            x, both = y, np.append(y, fitted)
            across, up = axis_around(f"actual {target}", both), axis_around(f"predicted {target}", both)
        else:
            x = self._X[:, 0]
            across = axis_around(self._data.features[0], np.append(x, self._origin))
            up = axis_around(target, np.concatenate([y, fitted, self._origin]), margin=0.2)
        residuals = {
            "across": axis_around(f"fitted {target}", fitted),
            "up": axis_around("actual − fitted", np.append(y - fitted, 0.0)),
        }
        return {
            "kind": self.kind,
            "x": x,
            "y": y,
            "lineX": self._line_x,
            "best": self._best,
            "basis": rounded(self._Q, 5),
            "across": across,
            "up": up,
            "residuals": residuals,
        }
