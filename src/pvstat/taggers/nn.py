"""The default tagger: odd networks on two views of the jets, and a scan for small corners."""

from pvstat.taggers.ensemble import Design, EnsembleLearner
from pvstat.taggers.features import JetPairs, OrderedJets
from pvstat.taggers.inputs import Inputs


def make_learner(inputs: Inputs, jets: int, device: str) -> EnsembleLearner:
    designs = [
        Design(JetPairs(inputs, jets), rates=(0.006,), thresholds=(0,)),
        # Pruning finds an asymmetry in a few features sooner, but misses some in their products.
        Design(OrderedJets(inputs, jets), rates=(0.008, 0.02), thresholds=(0, 0.7), corner=True),
    ]
    return EnsembleLearner(designs, device)
