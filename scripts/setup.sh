# Sourced by scripts/gov and scripts/test. Makes .venv from the pinned versions on first use, and
# again when they change. Everything it prints goes to stderr.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin

install() { # takes the extra to install
  local stamp="$root/.venv/installed-$1" wanted
  wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  echo "Setting up $root/.venv; this happens once." >&2
  "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gov needs Python 3.11 or later")'
  [ -x "$bin/pip" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
  "$bin/python" -m pip install --quiet --constraint "$root/constraints.txt" --editable "${root}[$1]" >&2
  echo "$wanted" >"$stamp"
}
