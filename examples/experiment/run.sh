#!/usr/bin/env bash
# A blind analysis of an experiment's own ntuples, from the first look to the files for a paper.
#
#   examples/experiment/run.sh FOLDER [EVENTS]
set -euo pipefail

if [ $# -lt 1 ]; then
  echo "usage: $0 FOLDER [EVENTS]" >&2
  exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
config=$here/analysis.toml events=${2:-200000}
mkdir -p "$1"
cd "$1"

# Two periods of data, in which nature happens to have λ = 1. Replace these with your own.
python "$here/make_ntuple.py" period_A.root --lambda-pv 1 --events "$events" --seed 1
python "$here/make_ntuple.py" period_B.root --lambda-pv 1 --events "$events" --seed 2

# Blind: neither command says anything about an asymmetry.
pvstat inspect period_A.root period_B.root --config "$config"
pvstat train period_A.root --config "$config" -o tagger.npz

# Unblind, once the tagger and the systematics are approved.
pvstat score period_B.root --model tagger.npz --config "$config" -o workspace.json
pvstat impacts workspace.json
pvstat export workspace.json --format xml -o roofit
pvstat export workspace.json --format hepdata -o hepdata
