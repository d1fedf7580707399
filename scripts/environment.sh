# Sourced by demo and test. `use_environment FOLDER REQUIREMENT` makes or updates a virtual environment in the
# checkout, and puts it first on the PATH.
use_environment() {
    local python=${PYTHON:-python3} wanted
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "guard1 needs Python 3.11 or later. Set PYTHON to its path." >&2
        exit 1
    fi
    wanted="$root $(cksum <"$root/pyproject.toml")"
    if [[ "$(cat "$root/$1/installed" 2>/dev/null)" != "$wanted" ]]; then
        echo "Installing into $1; this happens once." >&2
        "$python" -m venv --clear "$root/$1"
        (cd "$root" && "$1/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$2") >&2
        echo "$wanted" >"$root/$1/installed"
    fi
    PATH="$root/$1/bin:$PATH"
}
