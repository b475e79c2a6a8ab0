"""What each part of a note is about, going by its headings."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from jaxreg.derivations.formulas.syntax.markdown import find_headings

type Subject = Literal["linear", "logistic", "other"]

# The first that a heading names is its subject.
_SUBJECTS: dict[Subject, str] = {
    "linear": r"linear (?:regression|model)|least.squares?|normal equation|regres\w+ lin[eé]"
    r"|lineare regression|线性回归|最小二乘|正规方程|선형 ?회귀|線形回帰|線性回歸|линейн\w+ регресс",
    "other": r"\bSVMs?\b|support vector|perceptron|neural|backprop|boost|GBDT|\btrees?\b|forest"
    r"|softmax|\bPCA\b|k-?means|cluster|naive bayes|\bk-?NN\b|nearest neighbo|discriminant|\b[LG]DA\b"
    r"|newton|kernel|lagrang|momentum|\badam\b|rmsprop|adagrad|poisson|exponential family"
    r"|multi-?class|recommend|markov|支持向量|感知[机器]|神经网络|反向传播|提升|决策树|随机森林|主成分|聚类"
    r"|朴素|判别|牛顿|核[函方]|多分类|动量|推荐",
    "logistic": r"log[ií]sti[cq]|逻辑[回斯]|邏輯|对数几率|로지스틱|ロジスティック|логистическ",
}


class Section(NamedTuple):
    cell: int | None
    line: int
    subject: Subject


def find_sections(cells: Iterable[tuple[int | None, str]]) -> Iterator[Section]:
    """A heading that names no subject has that of the one above it in rank."""
    above: list[tuple[int, Subject]] = [(-1, "linear")]
    for cell, text in cells:
        for line, level, title in find_headings(text):
            above = [each for each in above if each[0] < level]
            named = (
                subject for subject, words in _SUBJECTS.items() if re.search(words, title, re.IGNORECASE)
            )
            above.append((level, next(named, above[-1][1])))
            yield Section(cell, line, above[-1][1])
