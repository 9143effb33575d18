"""From a trial's sums to the workspace, its fits and the e-value's bound."""

import math
from collections.abc import Sequence

import numpy as np

from pvstat.analyses.dataset import Dataset
from pvstat.analyses.search_results import SearchResult, Settings, TaggerResult
from pvstat.analyses.trial import Trial
from pvstat.config import Section
from pvstat.inference.fit import fit
from pvstat.mirror.systematics import Declared, Variable, read_declared
from pvstat.mirror.workspace import workspace_of
from pvstat.significance import significance_of
from pvstat.taggers.model import Model


def read_systematics(config: Section) -> list[Declared]:
    if "efficiency" in config:
        config.fail("efficiency", "not supported; declare the asymmetry as a systematic")
    table = config.section("systematics")
    declared = [read_declared(name, table.section(name)) for name in table.values]
    for item in declared:
        item.check_regions([])
    return declared


def conclude(
    dataset: Dataset,
    trial: Trial,
    model: Model,
    settings: Settings,
    declared: Sequence[Declared],
    *,
    trained_on_data: bool = True,
    seen_in_training: int | None = None,
    jobs: int | None = None,
) -> SearchResult:
    log_odds = model.frozen.binning.predicted is not None
    variable = Variable(log_odds=log_odds, trained_on_data=log_odds and trained_on_data)
    workspace = workspace_of(trial.tally.pairs, variable, declared=declared, source="tested events")
    tested = ~np.isnan(trial.f)
    return SearchResult(
        # The fit keeps its own default seed, so that `pvstat fit` repeats it exactly.
        **vars(fit(workspace, jobs=jobs)),
        **vars(dataset.provenance(settings)),
        tagger=_tagger_result(trial, bounded=log_odds and not declared),
        seen_in_training=seen_in_training,
        workspace=workspace,
        model=model,
        f=trial.f[tested],
        weights=dataset.events.weights[tested],
    )


def _tagger_result(trial: Trial, *, bounded: bool) -> TaggerResult:
    evidence = trial.tally.evidence
    log_bound = min(-evidence.log_e_value, 0.0)
    return TaggerResult(
        Q=evidence.quality,
        Q_error=evidence.quality_error,
        tested_events=evidence.events,
        log_likelihood_ratio=evidence.log_e_value,
        p_value_bound=math.exp(log_bound) if bounded else None,
        log10_p_value_bound=log_bound / math.log(10) if bounded else None,
        significance_bound=significance_of(log_bound) if bounded else None,
        blocks=len(trial.rounds),
    )
