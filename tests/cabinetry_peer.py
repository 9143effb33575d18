"""cabinetry's answers, to hold the diagnostics against."""

import contextlib
import io

import cabinetry
import numpy as np
import pyhf

TIGHT = {"tolerance": 1e-2, "strategy": 1, "maxiter": 200_000}


@contextlib.contextmanager
def quietly():
    backend = pyhf.get_backend()
    try:
        with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            yield
    finally:
        pyhf.set_backend(*backend)


def best_fit(spec):
    model, data = cabinetry.model_utils.model_and_data(spec)
    with quietly():
        return model, data, cabinetry.fit.fit(model, data, **TIGHT)


def ranking(model, data, fitted):
    """Each parameter's impacts: pre-fit up and down, then post-fit up and down."""
    with quietly():
        found = cabinetry.fit.ranking(model, data, fit_results=fitted, strategy=1, maxiter=200_000)
    columns = (found.prefit_up, found.prefit_down, found.postfit_up, found.postfit_down)
    return dict(zip(found.labels, np.transpose(columns), strict=True))


def impacts_of(result):
    return {
        item.name: np.array(
            [item.prefit_up or 0, item.prefit_down or 0, item.postfit_up, item.postfit_down]
        )
        for item in result.impacts
    }


def cls_at(model, data, mu):
    """pyhf's observed CLs, then its five expected ones."""
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0.0, bounds[model.config.poi_index][1])
    with quietly():
        pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
        observed, expected = pyhf.infer.hypotest(
            mu, data, model, par_bounds=bounds, return_expected_set=True
        )
    return np.array([observed, *expected], float)
