#!/bin/sh
# Run a job or a command from this checkout, setting up .venv on first use. See ./submit.sh --help.
# This file only finds a Python; scripts/launch.py does the rest.
set -eu

self=$0
while [ -L "$self" ]; do
    target=$(readlink "$self")
    case $target in
        /*) self=$target ;;
        *) self=$(dirname "$self")/$target ;;
    esac
done
checkout=$(dirname "$self")

find_python() {
    if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 python3.14 python3.13 python3.12 python3.11 python; fi
    # Every dependency has wheels up to Python 3.14, so a later one comes last.
    for newest in 14 99; do
        for candidate in "$@"; do
            if "$candidate" -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $newest))" 2>/dev/null; then
                echo "$candidate"
                return
            fi
        done
    done
    echo "Error: recsys-spark needs Python 3.11 or newer, and found none (tried: $*)." >&2
    echo "Install one, or name yours: PYTHON=/path/to/python3.14 $0 ..." >&2
    return 1
}

python=$checkout/.venv/bin/python
[ -x "$python" ] || python=$(find_python)
exec "$python" "$checkout/scripts/launch.py" "$0" "$@"
