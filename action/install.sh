#!/usr/bin/env bash
# Obtains the binaries that this checkout's sources make: from a release if it has them, or else by building.
# `locate` only names them. The name holds a digest of the sources, so any ref gets exactly its own version.
set -euo pipefail
cd "$(dirname "$0")/.."

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1; }

sources=(Cargo.toml Cargo.lock {action,cargo-zeroalloc,config,harness}/{Cargo.toml,src} harness/counters)
digest=$(find "${sources[@]}" -type f | LC_ALL=C sort | xargs cat | tr -d '\r' | sha256)
name=zeroalloc-$RUNNER_OS-$RUNNER_ARCH-${digest:0:16}
temp=$RUNNER_TEMP exe=
if [ "$RUNNER_OS" = Windows ]; then
    # GNU tar would read the backslashes of `D:\a\_temp` as escapes. Windows takes forward slashes too.
    temp=${temp//\\//} exe=.exe
fi
folder=$temp/$name
program=$folder/zeroalloc-action$exe
if [ "$1" = locate ]; then
    # A cache key is short and has no commas, so what tells builds apart goes in as a digest.
    identity=$(printf %s "${BUILD_IDENTITY:-}" | sha256)
    printf '%s\n' "name=$name" "folder=$folder" "program=$program" "target=$temp/zeroalloc-target" \
        "build=$name-${identity:0:16}" >>"$GITHUB_OUTPUT"
    exit
fi

works() { "$program" --version >/dev/null 2>&1; }

download() {
    local version url
    version=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
    url=$GITHUB_SERVER_URL/$RELEASES_OF/releases/download/v$version/$name.tar.gz
    curl --fail --silent --location --max-time 300 --output "$folder.tar.gz" "$url" --output "$folder.sha256" "$url.sha256" --fail-early || return 0
    if [ "$(sha256 <"$folder.tar.gz")" != "$(cut -d ' ' -f 1 "$folder.sha256")" ]; then
        echo "::warning title=zeroalloc::$url does not match its checksum, so it is not used"
        return 0
    fi
    tar -xzf - -C "$folder" <"$folder.tar.gz"
}

mkdir -p "$folder"
works || [ -z "${RELEASES_OF:-}" ] || download
if ! works; then
    build=${ZEROALLOC_BUILD_FOLDER:-$temp/zeroalloc-build}
    # The job's own target is for its own code.
    unset CARGO_BUILD_TARGET
    cargo build --release --locked --target-dir "$build" -p cargo-zeroalloc -p zeroalloc-action
    cp "$build"/release/{cargo-zeroalloc,zeroalloc-action}"$exe" "$folder"
fi
echo "$folder" >>"$GITHUB_PATH"
