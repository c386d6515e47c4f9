# Shared by the scripts. Sourcing it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=${SPRAT_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/sprat/venv}

step() { printf '\n== %s (%d s)\n' "$1" "$SECONDS"; }

# install_packages build test: installs what is missing from scripts/packages-build.txt and so on.
install_packages() {
  local list package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "note: this is not Debian or Ubuntu; scripts/packages-*.txt list what is needed" >&2
    return
  fi
  for list; do
    for package in $(grep -v '^#' "scripts/packages-$list.txt"); do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  step "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The pinned outside runtimes and Python linters. They take gigabytes, so checkouts share one environment.
install_python_tools() {
  [[ -x $venv/bin/uv ]] || { python3 -m venv "$venv" && "$venv/bin/pip" install -q uv; }
  "$venv/bin/uv" pip install -q --native-tls --python "$venv/bin/python" -r tests/requirements.txt
}

# build PRESET
build() {
  step "Building the $1 preset"
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)"
}
