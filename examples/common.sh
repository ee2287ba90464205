# shellcheck shell=sh
# What the examples share. Each works in a temporary folder, which goes when it ends.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
if [ -z "${FURROW:-}" ] && [ -x "$root/build/furrow" ]; then
    FURROW=$root/build/furrow
fi
if ! FURROW=$(command -v "${FURROW:-furrow}"); then
    echo "furrow was not found: run make in $root, or set FURROW to its path" >&2
    exit 1
fi
FURROW=$(realpath "$FURROW")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compile() {
    "${CC:-cc}" -O1 -g -I"$root/include" "$here/$1.c" -o "$1"
}

say() {
    printf '\n# %s\n' "$*"
}

# Shows the command, then runs it.
furrow() {
    echo "\$ furrow $*" >&2
    "$FURROW" "$@"
}
