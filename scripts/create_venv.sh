#!/bin/sh
# Create .venv with the Python that .python-version names, wherever it is installed.
# Usage: scripts/create_venv.sh [PYTHON]
set -eu
version=$(cat .python-version)

has_version() {
    [ "$("$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$version" ]
}

has_version .venv/bin/python && exit
for python in "$@" "python$version" python3 "/usr/local/bin/python$version" \
    "/opt/homebrew/bin/python$version" \
    "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python \
    "$HOME/.local/share/uv/python/cpython-$version"*/bin/python3; do
    has_version "$python" && exec "$python" -m venv --clear .venv
done
echo "mser-ocr needs Python $version: install it (for example, \`uv python install $version\`), or run make PYTHON=PATH." >&2
exit 1
