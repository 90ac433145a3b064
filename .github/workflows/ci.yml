name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Lints run only on the workspace's `rust-version`, so that a new one in a later Rust turns nothing red.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install --no-self-update --profile minimal --component clippy,rustfmt "$version"
          rustup default "$version"
      - run: .ci/run

  stable:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update --no-self-update stable && rustup default stable
      - run: cargo test --workspace --locked

  # Stable builds the tool, and each of these compiles the measured code and the harness.
  users-compiler:
    strategy:
      fail-fast: false
      matrix:
        toolchain: ["1.77", beta]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      TOOLCHAIN: ${{ matrix.toolchain }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update --no-self-update stable && rustup default stable
      - run: rustup toolchain install --no-self-update --profile minimal "$TOOLCHAIN"
      - run: cargo-zeroalloc/tests/toolchains "$TOOLCHAIN"

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update --no-self-update stable
      - run: cargo +stable test --locked -p zeroalloc-config -p cargo-zeroalloc --lib --test file
      - run: cargo +stable test --locked --test cli portable
