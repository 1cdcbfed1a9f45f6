# shellcheck shell=bash
# Sourced first by each script. Changes to the root of the checkout.

set -euo pipefail

caller_directory=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/oxide-cache
php=${OCP_PHP:-php}

# shellcheck source=scripts/lib/packages.sh
. scripts/lib/packages.sh
# shellcheck source=scripts/lib/wordpress.sh
. scripts/lib/wordpress.sh

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null || [[ -x /usr/sbin/$1 ]]
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \?//p' "scripts/$(basename "$0")"
}

# Makes a path from the command line absolute.
absolute() {
    (cd "$caller_directory" && realpath -se -- "$1") || die "$1 does not exist"
}

# Makes a program's name or path from the command line absolute.
program() {
    command -v "$1" | grep '^/' || absolute "$1"
}

need_rust() {
    have cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    local required_version installed_version
    required_version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
    have cargo || die "Rust $required_version or later is not installed; see https://rustup.rs"
    installed_version=$(cargo --version | cut -d ' ' -f 2)
    printf '%s\n' "$required_version" "$installed_version" | sort --version-sort --check=quiet ||
        die "Rust $required_version or later is required, and $installed_version is installed." \
            "Run 'rustup update stable', or install rustup from https://rustup.rs"
}

# Everything that cargo needs to build for the chosen PHP.
need_cargo() {
    need_rust
    need_build_tools
    if [[ -n ${OCP_PHP:-} ]]; then
        export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target/php-$("$php" -r 'echo PHP_VERSION;')}
    fi
}

# Builds the extension, unless OCP_EXTENSION names one.
need_extension() {
    if [[ -z ${OCP_EXTENSION:-} ]]; then
        need_cargo
        say 'Building the extension'
        cargo build --release --locked
        OCP_EXTENSION=$(realpath "${CARGO_TARGET_DIR:-target}/release/libocp.so")
    fi
    OCP_EXTENSION=$(absolute "$OCP_EXTENSION")
    export OCP_EXTENSION
}

# Everything that a private site needs.
need_site() {
    need_servers
    need_wordpress
    need_extension
}
