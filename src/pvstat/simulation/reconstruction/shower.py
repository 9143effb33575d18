"""Pythia's shower of hard partons, with CKKW-L merging and an early end for doomed events."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from pvstat._core.errors import PvstatError
from pvstat._core.extras import require
from pvstat.events.particles import Particles
from pvstat.simulation import pythia
from pvstat.simulation.formats import lhe
from pvstat.simulation.partons.generate import Partons
from pvstat.simulation.partons.phase_space import MIN_DELTA_R, PartonModel
from pvstat.simulation.reconstruction import forecast
from pvstat.simulation.reconstruction.forecast import Forecast, Forecaster

_BATCH = 64
# Each hard event then gives one entry of a batch, which is None if it was vetoed.
_SETTINGS = ("Check:abortIfVeto = on", "Check:event = off")


def merging_settings(model: PartonModel) -> list[str]:
    """With D = 0.4, the cuts on the partons are exactly a cut on their Durham kT."""
    return [
        "Merging:doKTMerging = on",
        "Merging:Process = pp>jjj",
        f"Merging:nJetMax = {model.partons - 3}",
        f"Merging:TMS = {model.min_pt}",
        f"Merging:Dparameter = {MIN_DELTA_R}",
        "Merging:nQuarksMerge = 4",
        "Merging:includeWeightInXsection = off",
        # Merging turns on the shower's variations, whose extra trials would double its time.
        "UncertaintyBands:overSampleFSR = 1",
        "UncertaintyBands:overSampleISR = 1",
    ]


class EarlyVeto(require("pythia8mc").UserHooks):  # type: ignore[misc]
    """Ends the events that unweighting rejects or that cannot pass. Pythia names the methods."""

    def __init__(self, forecaster: Forecaster, least_weights: np.ndarray) -> None:
        """A hard event is rejected unless its merging weight exceeds its `least_weights`."""
        super().__init__()
        self.forecaster = forecaster
        self.merging: Any = None
        self.event: Any = None
        self.least_weights = iter(least_weights.tolist())
        self.forecasts: list[Forecast | None] = []  # one for each hard event

    def canVetoProcessLevel(self) -> bool:
        return True

    def doVetoProcessLevel(self, _: Any) -> bool:
        self.least_weight = next(self.least_weights)
        self.forecasts.append(None)
        return False

    def canVetoPT(self) -> bool:
        return True

    def scaleVetoPT(self) -> float:
        return forecast.SCALE

    def doVetoPT(self, latest_step: int, event: Any) -> bool:
        if not latest_step:  # a trial shower of the merging, which has found no emission
            return False
        weight = self.merging.getWeightCKKWL()[0] if self.merging else 1.0
        found = self.forecaster(event) if weight > self.least_weight else None
        vetoed = found is None or not found.may_pass
        self.forecasts[-1] = None if vetoed else found
        return vetoed

    def canVetoPartonLevelEarly(self) -> bool:
        return True

    def doVetoPartonLevelEarly(self, event: Any) -> bool:
        self.history = event.size()
        return False

    def onEndEvent(self, status: Any) -> None:
        """Drops the shower's history, which is half of the record and is slow to hand over.

        Adding the primordial kT has copied every entry of it that was final.
        """
        if status == self.COMPLETE and self.forecasts[-1]:
            final = self.event.nFinal()
            self.event.remove(1, self.history - 1, False)
            if self.event.nFinal() != final:
                raise PvstatError("Pythia's record has an unexpected order; please report this")


def shower(
    partons: Partons, model: PartonModel, veto: EarlyVeto, seed: int
) -> Iterator[tuple[np.ndarray, Particles, list[Forecast]]]:
    """In batches, the events that survive: their indices, stable particles and forecasts."""
    merging = merging_settings(model) if model.partons > 3 else []
    # Merging reads the scale of the parton densities here, and itself vetoes a fourth parton.
    scales = partons.points.scale if merging else None
    with tempfile.TemporaryDirectory(prefix="pvstat-") as folder:
        path = Path(folder, "partons.lhe")
        path.write_text(lhe.header(model, 1, 0) + lhe.format_events(partons, scales) + lhe.FOOTER)
        generator = pythia.start([*_SETTINGS, *merging], seed, path, veto)
    # Pythia has the file open by now. Removing it early leaves nothing if this worker is killed.
    veto.event = generator.event
    veto.merging = generator.mergingHooksPtr if merging else None
    for start in range(0, len(partons), _BATCH):
        veto.forecasts.clear()
        batch = generator.nextBatch(min(_BATCH, len(partons) - start), "none")
        if len(veto.forecasts) != len(batch):
            raise PvstatError("Pythia skipped a hard event; please report this, with the seed")
        # An event can also fail after its forecast.
        failed = ak.to_numpy(ak.is_none(batch))
        kept = {i: found for i, found in enumerate(veto.forecasts) if found and not failed[i]}
        if kept:
            index = np.array([*kept])
            yield start + index, pythia.stable_particles(batch).take(index), [*kept.values()]
