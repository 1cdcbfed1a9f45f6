# shellcheck shell=bash
# The other servers that the tests can run on, from conda-forge.

# Adds them to $servers, after the usual one.
add_server_matrix() {
    local entry name package binary
    ((${#servers[@]})) || servers=("${OCP_REDIS_SERVER:-}")
    for entry in 'redis-6.2 redis-server=6.2' 'redis-8 redis-server=8' 'valkey valkey-server'; do
        read -r name package <<<"$entry"
        binary=${cache:?}/$name/bin/${package%=*}
        if [[ ! -x $binary ]]; then
            command -v micromamba >/dev/null || die '--matrix needs micromamba; or name each server with --redis'
            say "Installing $package"
            micromamba create --yes --quiet --prefix "$cache/$name" --channel conda-forge "$package"
        fi
        servers+=("$binary")
    done
}
