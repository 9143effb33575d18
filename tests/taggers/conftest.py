from functools import cache

import pytest
from taggers.tagger_samples import chiral_events, trained


@pytest.fixture(scope="session")
def frozen_tagger():
    """A trained tagger of any kind and preset. Each is trained once."""

    @cache
    def train(tagger, preset):
        if (tagger, preset) == ("bdt", "paper"):
            # Each of its leaves needs a curvature of 10,000, which is 40,000 rows.
            return trained(chiral_events(80_000), tagger, preset).frozen
        return trained(chiral_events(600 if preset == "paper" else 2000), tagger, preset).frozen

    return train
