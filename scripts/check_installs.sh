#!/usr/bin/env bash
# Install the committed tree in each way that users do, outside the checkout, and run the main job.
# Needs uv (pip install uv). With "oldest", run the tests on the oldest declared dependencies instead.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$repository" clone

if [ "${1:-}" = oldest ]; then
  uv venv --quiet oldest
  uv pip install --quiet --python oldest --resolution lowest-direct --only-binary pythia8mc \
    --editable "./clone[taggers,simulation,cluster,test]"
  cd clone
  PATH="$scratch/oldest/bin:$PATH" pytest "${@:2}"
  exit
fi

uv build --quiet --out-dir dist clone
for source in dist/*.whl dist/*.tar.gz "git+file://$scratch/clone"; do
  echo "== $source"
  uv venv --quiet --clear core
  uv pip install --quiet --python core "$source"
  core/bin/python -c "
from importlib import resources, util
assert (resources.files('pvstat') / 'py.typed').is_file()
assert not any(map(util.find_spec, ['torch', 'xgboost', 'pythia8mc', 'distributed']))"
  core/bin/pvstat --version
  core/bin/pvstat example lambda_1.0 | core/bin/pvstat fit - | sed -n 1p
  core/bin/pvstat simulate --lambda-pv 1 --events 5000 -o events.root
  core/bin/pvstat search events.root --tagger alpha -o out | sed -n 1p
done
