"""XGBoost on the which-is-real loss, where f = g(x) − g(Px) and g is a sum of trees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pvstat.errors import InputError
from pvstat.extras import require
from pvstat.taggers.quality import miss_probability, unit_weights

xgboost = require("xgboost")

Booster = Any

# With one thread, the number of cores cannot change the result.
SETTINGS = {
    "tree_method": "hist",
    "base_score": 0.0,
    "nthread": 1,
    "disable_default_eval_metric": 1,
}


def check_device(name: str) -> None:
    on_gpu = str(name).partition(":")[0] == "cuda"
    if name != "cpu" and not (on_gpu and xgboost.build_info()["USE_CUDA"]):
        raise InputError(
            f"--device is {name!r}; the BDT takes cpu, or cuda if xgboost was built for it"
        )


def with_mirror_images(features: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The rows of the events, then those of their mirror images."""
    return np.concatenate([features, features * signs])


def odd_part(g: np.ndarray) -> np.ndarray:
    """f, from g on the rows of `with_mirror_images`."""
    real, mirrored = np.split(g, 2)
    return real - mirrored


def evaluate(booster: Booster, rows: np.ndarray, trees: tuple[int, int] = (0, 0)) -> np.ndarray:
    """f, from the given range of trees or else from all."""
    if not len(rows):
        return np.zeros(0)
    return odd_part(booster.inplace_predict(rows, iteration_range=trees)).astype(np.float64)


def objective(
    weights: np.ndarray, prior: np.ndarray, start: np.ndarray | float = 0.0
) -> Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]:
    """The loss's gradient and curvature in g, where earlier trees gave f = `start`.

    A negative weight counts as a positive one with f negated, which keeps the loss bounded.
    """
    weights = unit_weights(weights)
    signs, sizes = np.sign(weights), np.abs(weights)
    prior = prior.astype(np.float32)

    def derivatives(g: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        miss = miss_probability(signs * (odd_part(g) + start) + prior)
        slope = weights * miss
        return np.concatenate([-slope, slope]), np.tile(sizes * miss * (1 - miss), 2)

    return derivatives


def pack(booster: Booster) -> np.ndarray:
    return np.frombuffer(booster.save_raw("ubj"), dtype=np.uint8)


def unpack(model: np.ndarray) -> Booster:
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(model.tobytes()))
