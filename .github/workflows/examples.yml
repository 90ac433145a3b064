name: Examples

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  demo:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update --no-self-update stable && rustup default stable
      - uses: ./action
        with:
          working-directory: examples/demo
          comment: changes
          deny-increase: true
      - uses: ./action
        with:
          working-directory: examples/synth
          comment: never
          cache: false
      # This runner has no GPU, so the GPU example is only built.
      - uses: ./action
        with:
          command: archive
          working-directory: examples/gpu
          archive: gpu.tar.gz
          cache: false
