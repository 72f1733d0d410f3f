"""How the learners learn: the 3QUTM paper's Table 2 and Fig. 11, and the MLM paper's Table I."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cosim_replay.experiments.scope import Scope
from cosim_replay.mlm_table import mlm_table
from cosim_replay.training.train import train_3qutm
from trace_samples.workloads import names_in

_WIDTHS = (4, 8, 12, 16, 20, 24, 28)


def _curve(changes: dict[str, Any]) -> pd.DataFrame:
    """The learning curve of the paper's form, under the paper's costs."""
    papers: dict[str, Any] = {"form": "paper", "lpm": "3qutm"}
    trained = train_3qutm(**papers | changes)
    varied = {
        key: getattr(trained.settings, key) for key in ("embedding_width", "duplicates", "seed")
    }
    return pd.DataFrame(trained.curve).assign(**varied)


def embedding_width(scope: Scope) -> pd.DataFrame:
    cases = ((dict(scope.training, embedding_width=width),) for width in _WIDTHS)
    return scope.gather(_curve, cases)


def draw_embedding_width(table: pd.DataFrame, figure: Figure) -> None:
    curves, ends = figure.subplots(1, 2)
    for width, rows in table.groupby("embedding_width"):
        curves.plot(rows["updates"], rows["reward"], label=f"width {width}")
    curves.set(xlabel="Updates", ylabel="Reward per epoch")
    curves.legend()
    best = table.groupby("embedding_width")["reward"].max()
    ends.plot(best.index, best, marker="o")
    ends.set(xlabel="Embedding width", ylabel="Best reward per epoch", xticks=_WIDTHS)


def duplicates(scope: Scope) -> pd.DataFrame:
    cases = product((True, False), range(scope.seeds))
    return scope.gather(_curve, ((dict(scope.training, duplicates=d, seed=s),) for d, s in cases))


def draw_duplicates(table: pd.DataFrame, figure: Figure) -> None:
    ax = figure.subplots()
    for stored_twice, rows in table.groupby("duplicates"):
        reward = rows.groupby("updates")["reward"].agg(["min", "mean", "max"])
        ax.plot(reward["mean"], label="with duplicates" if stored_twice else "without")
        ax.fill_between(reward.index, reward["min"], reward["max"], alpha=0.2)
    ax.set(xlabel="Updates", ylabel="Reward per epoch: mean and range over seeds")
    ax.legend()


def mlm(scope: Scope) -> pd.DataFrame:
    workloads = scope.workloads or ["mix-cache", *names_in("held-out", 4)]
    return scope.gather(mlm_table, (([name], range(scope.seeds)) for name in workloads))


def draw_mlm(table: pd.DataFrame, figure: Figure) -> None:
    ax = figure.subplots()
    means = table.groupby("column", sort=False)[["edp", "time"]].mean()
    places = np.arange(len(means))
    for shift, (key, label) in zip(
        (-0.2, 0.2), {"edp": "energy × delay", "time": "time"}.items(), strict=True
    ):
        ax.bar(places + shift, means[key] - 1, 0.4, bottom=1, label=label)
    ax.set_xticks(places, means.index, fontsize="small")
    ax.axhline(1, color="black", linewidth=0.8)
    ax.set_ylabel("Relative to the top frequency")
    ax.legend()
