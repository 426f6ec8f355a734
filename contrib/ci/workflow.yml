# For GitHub Actions. ./setup.sh stands for what installs Ringside and builds your compiler and its plug-in.
name: replay
on: pull_request

jobs:
  collect:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
      - run: ./setup.sh
      - run: ci/replay.sh collect ${{ matrix.shard }} 4 ci/inputs.txt build/compiler -c
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: replay/shard-*.rsc

  replay:
    needs: collect
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: replay
      - run: ./setup.sh
      - run: ci/replay.sh merge 4
      - run: ci/replay.sh replay --plugin build/plugin.so
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: replay
          path: replay/
