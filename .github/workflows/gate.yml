# SPDX-License-Identifier: MIT
name: gate

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: debian:12
      # Some tests wait for orphaned processes to go, so the first process must reap them.
      options: --init
    steps:
      # Without Git the checkout would be a bare copy of the files, and lint could not list them.
      - name: Install Git and make
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - name: Run the gate
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run
      - name: Keep the logs of a failed run
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: build/check/*.log
