#!/usr/bin/env bash
# The chain of arXiv:2205.09876: PV-mSME partons, Pythia, Delphes with pile-up, and back to pvstat.
#
#   micromamba create -y -p ./delphes -c conda-forge delphes
#   examples/delphes/run.sh ./delphes NEW_FOLDER [LAMBDA] [EVENTS] [SEED]
#
# Give each run its own seed. Delphes reuses pile-up collisions without mirroring them, so each run
# makes its own, one for each event, as the paper does.
set -euo pipefail

if [ $# -lt 2 ] || [ ! -x "$1/bin/DelphesPythia8" ]; then
  echo "usage: $0 DELPHES_PREFIX NEW_FOLDER [LAMBDA] [EVENTS] [SEED]" >&2
  exit 2
fi
prefix=$(cd "$1" && pwd)
lambda=${3:-1} events=${4:-1000} seed=${5:-0}

# Delphes runs in its own environment, which must not hide pvstat's Python.
delphes() {
  local status=0
  PATH="$prefix/bin:$PATH" PYTHIA8DATA="$prefix/share/Pythia8/xmldoc" \
    ROOT_INCLUDE_PATH="$prefix/include" "$@" >>delphes.log 2>&1 || status=$?
  [ $status = 0 ] || { echo "$1 failed; see $PWD/delphes.log" >&2; exit $status; }
}

pythia_card() {
  printf '%s\n' "Main:numberOfEvents = $events" "Print:quiet = on" "Random:setSeed = on" "$@"
}

mkdir "$2"
cd "$2"

pvstat simulate --lambda-pv "$lambda" --events "$events" --seed "$seed" --loose -o partons.lhe

pythia_card "Random:seed = $((2 * seed + 1))" "Beams:eCM = 13000" "SoftQCD:nonDiffractive = on" \
  >pile_up.cmnd
delphes DelphesPythia8 "$prefix/cards/converter_card.tcl" pile_up.cmnd pile_up.root
delphes root2pileup MinBias.pileup pile_up.root

# The ATLAS card with R = 0.4 jets, and without its bulky particle lists.
{
  echo "set RandomSeed $((seed + 1))"
  sed -e 's/ParameterR 0.6/ParameterR 0.4/' \
    -e '/add Branch .* GenParticle$/d' -e '/add Branch .* ParticleFlowCandidate$/d' \
    "$prefix/cards/delphes_card_ATLAS_PileUp.tcl"
} >atlas.tcl
cp "$prefix/cards/trackResolutionATLAS.tcl" .
pythia_card "Random:seed = $((2 * seed + 2))" "Beams:frameType = 4" "Beams:LHEF = partons.lhe" \
  >shower.cmnd
delphes DelphesPythia8 atlas.tcl shower.cmnd delphes.root

pvstat inspect delphes.root
