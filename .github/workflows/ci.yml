name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: environment.yml
          init-shell: bash
          cache-downloads: true

      - name: Add a display
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb openbox libxtst6 libxi6 libxrender1 fonts-dejavu-core
          Xvfb :99 -nolisten tcp &
          echo DISPLAY=:99 >>"$GITHUB_ENV"

      - name: Lint and check types
        if: runner.os == 'Linux'
        run: ruff check . && ruff format --check . && lint-imports && mypy

      - name: Test
        # With CI set, a test that lacks the labelled images or Xvfb would fail rather than skip.
        run: python -m demarcate.warm && CI='' pytest -n auto

      - name: Build the wheel
        run: python -m build

      - name: Build the package, and let it set itself up in ImageJ
        run: bash .ci/package

      - uses: actions/upload-artifact@v4
        if: runner.os == 'Linux'
        with:
          name: demarcate
          path: dist
