#!/usr/bin/env bash
# Lay out fonts that no shipped weights were trained on, to draw test pages. Needs apt-get and npm.
# Usage: benchmarks/fetch_test_fonts.sh DIR
set -euo pipefail
mkdir -p "$1/.packages"
cd "$1/.packages"

fetch() { # PACKAGE PATH…, each path within the package
    local archive path
    archive=$(npm pack --silent "$1")
    for path in "${@:2}"; do
        tar xzf "$archive" -C .. --transform 's|.*/||' "package/$path"
    done
}
fetch @ibm/plex-sans-sc fonts/complete/woff/hinted/IBMPlexSansSC-{Regular,Bold}.woff
fetch @fontsource/inter files/inter-latin-{400,700}-normal.woff
fetch @fontsource/pt-serif files/pt-serif-latin-400-normal.woff
fetch @fontsource/fira-sans files/fira-sans-latin-500-normal.woff
apt-get download -qq fonts-hanazono
dpkg --fsys-tarfile fonts-hanazono_*.deb | tar x -C .. --transform 's|.*/||' --wildcards '*/HanaMinA.ttf'
