# Sourced by scripts/labeler and scripts/test. Everything here prints to standard error.

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "error: Python 3.11 or newer is needed; install it, or set PYTHON to its path" >&2
    return 2
}

# ensure_environment FOLDER INSTALLER: make a virtual environment and run the function INSTALLER with its python,
# unless that was already done for this checkout and these requirements.
ensure_environment() {
    local folder=$1 installer=$2 python wanted
    wanted="$root $(cat "$root/pyproject.toml" "$root/scripts/constraints.txt" | cksum)"
    if [ -x "$folder/bin/python" ] && [ "$(cat "$folder/installed" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    python=$(find_python)
    echo "Setting up $folder; this happens once." >&2
    "$python" -m venv "$folder" >&2 </dev/null
    "$installer" "$folder/bin/python" >&2 </dev/null
    echo "$wanted" >"$folder/installed"
}

pip_install() {
    "$1" -m pip install --quiet --disable-pip-version-check --constraint "$root/scripts/constraints.txt" "${@:2}"
}
