name: Release

# The tag is the version in Cargo.toml, with a `v` in front.
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # A binary asks for the glibc that it was built on. This container has 2.28, whatever the runner has.
          - { runner: ubuntu-latest, container: "almalinux:8" }
          - { runner: ubuntu-24.04-arm, container: "almalinux:8" }
          - { runner: macos-latest, container: "" }
          - { runner: windows-latest, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    defaults:
      run:
        shell: bash
    steps:
      - if: matrix.container != ''
        run: |
          dnf install --assumeyes findutils gcc git-core gzip tar
          curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: grep -F "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: grep -F "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
      - run: rustup update --no-self-update stable && rustup default stable
      - id: tool
        run: action/install.sh locate
      - run: action/install.sh install
      - run: .github/package "$FOLDER" "$NAME" "$(rustc --print host-tuple)" assets
        env:
          NAME: ${{ steps.tool.outputs.name }}
          FOLDER: ${{ steps.tool.outputs.folder }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ steps.tool.outputs.name }}
          path: assets

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          for asset in *.tar.gz; do sha256sum "$asset" >"$asset.sha256"; done
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz ./*.sha256
        env:
          GH_TOKEN: ${{ github.token }}
