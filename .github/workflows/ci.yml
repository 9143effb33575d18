name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # The public test files are not ours to ship: see docs/contributing.md.
      DATA_URL: ${{ vars.PVSTAT_TEST_DATA_URL }}
      PVSTAT_TEST_DATA: ${{ github.workspace }}/../test-data
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Fetch the public test files
        run: |
          mkdir "$PVSTAT_TEST_DATA"
          curl --fail --location --silent --show-error "${DATA_URL:?set the repository variable PVSTAT_TEST_DATA_URL}" |
            tar --extract --gzip --directory "$PVSTAT_TEST_DATA"
      - run: .ci/run
