# shellcheck shell=bash disable=SC2034,SC2154
# Installs what is missing: packages with apt, and mago with cargo.

mago_version=1.59.0

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root or sudo: $*"
    fi
}

apt_update() {
    if [[ -z ${apt_updated:-} ]]; then
        # One broken third-party source fails the update, although the others are usable.
        as_root apt-get update -qq || say 'Some package lists could not be updated'
        apt_updated=1
    fi
}

# The scripts run private servers, so a server's package must neither start its service nor enable it.
apt_install() {
    (($#)) || return 0
    have apt-get || die "install the equivalents of these Debian packages: $*"
    say "Installing $*"
    apt_update
    # shellcheck disable=SC2016
    as_root sh -ec '
        policy=/usr/sbin/policy-rc.d
        if [ ! -e $policy ]; then
            trap "rm -f $policy" EXIT
            trap "exit 130" INT TERM HUP
            printf "#!/bin/sh\nexit 101\n" >$policy
            chmod 755 $policy
        fi
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
        for package; do
            case $package in
                redis-server | mariadb-server | nginx | php*-fpm)
                    unit=$package
                    [ "$package" != mariadb-server ] || unit=mariadb
                    systemctl --quiet disable "$unit" 2>/dev/null || true
                    ;;
            esac
        done' sh "$@"
}

# Takes COMMAND=PACKAGE pairs, or a name that is both.
need_commands() {
    local pair missing=()
    for pair; do
        have "${pair%=*}" || missing+=("${pair#*=}")
    done
    apt_install "${missing[@]}"
}

# Sets php_series, such as 8.2.
need_php() {
    [[ -n ${OCP_PHP:-} ]] || need_commands php=php-cli
    have "$php" || die "$php is not a PHP binary"
    "$php" -r 'exit(PHP_VERSION_ID < 80100 ? 1 : 0);' || die 'PHP 8.1 or later is needed'
    php_series=$("$php" -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')
}

# Takes EXTENSION=PACKAGE_SUFFIX pairs. A PHP given by OCP_PHP is used as it is.
need_php_extensions() {
    local pair missing=()
    for pair; do
        # shellcheck disable=SC2016
        "$php" -r 'exit(extension_loaded($argv[1]) ? 0 : 1);' "${pair%=*}" || missing+=("php$php_series-${pair#*=}")
    done
    [[ -n ${OCP_PHP:-} ]] || apt_install "${missing[@]}"
}

is_php_config() {
    [[ $("$1" --version 2>/dev/null) == "$php_series".* ]]
}

# The build asks PHP for its version and php-config for the headers. Debian chooses the two separately.
need_php_headers() {
    local config=php-config
    if [[ -n ${OCP_PHP:-} ]]; then
        PHP=$(command -v "$php")
        export PHP
        config=${PHP%/*}/$(basename "$PHP" | sed 's/^php/php-config/')
    elif [[ -z ${PHP_CONFIG:-} ]] && ! is_php_config "$config"; then
        need_commands "php-config$php_series=php$php_series-dev"
    fi
    is_php_config "$config" || config=$(command -v "php-config$php_series" || echo "$config")
    config=${PHP_CONFIG:-$config}
    is_php_config "$config" || die "$config is not the php-config of PHP $php_series; name that in PHP_CONFIG"
    [[ $config == php-config ]] || export PHP_CONFIG=$config
}

need_build_tools() {
    need_php
    need_commands cc=build-essential
    need_php_headers
    [[ -n ${LIBCLANG_PATH:-} ]] || compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null || apt_install libclang-dev
}

need_redis() {
    [[ -n ${OCP_REDIS_SERVER:-} ]] || need_commands redis-server
}

need_servers() {
    need_php
    need_redis
    need_php_extensions mysqli=mysql dom=xml mbstring curl igbinary
    need_commands mariadbd=mariadb-server nginx openssl
    [[ -n ${OCP_PHP:-} ]] || need_commands "php-fpm$php_series=php$php_series-fpm"
}

# Prints the major version of the Node.js on the PATH, or 0.
get_node_major() {
    node --version 2>/dev/null | sed 's/^v\([0-9]*\).*/\1/' || echo 0
}

# Prints the major version of the Node.js that apt would install, or 0.
get_apt_node_major() {
    local major
    major=$(LC_ALL=C apt-cache policy nodejs | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9]\+\)\..*/\2/p')
    echo "${major:-0}"
}

# Sets node_usable if Node.js is as recent as package.json requires, installing it where apt has such a version.
# Otherwise says how to get it, which in CI is an error.
need_node() {
    local message
    [[ -z ${node_required:-} ]] || return 0
    node_required=$(sed -n 's/^ *"node": ">=\([0-9]*\).*/\1/p' package.json)
    if (($(get_node_major) < node_required)) && have apt-get; then
        apt_update
        (($(get_apt_node_major) < node_required)) || apt_install nodejs
    fi
    if (($(get_node_major) < node_required)); then
        message="Node.js $node_required or later is required, and neither the PATH nor apt has it."
        message+=" Install it from https://nodejs.org/en/download, or with a version manager:"
        message+=" 'nvm install $node_required' or 'fnm install $node_required'."
        [[ -z ${CI:-} ]] || die "$message"
        say "$message"
        return
    fi
    need_commands npm
    node_usable=1
    if [[ ! node_modules/.package-lock.json -nt package-lock.json ]]; then
        npm ci --no-audit --no-fund
    fi
}

need_chromium() {
    have chromium || have chromium-browser || have google-chrome || {
        if grep -qx 'ID=ubuntu' /etc/os-release; then
            apt_install chromium-browser
        else
            apt_install chromium
        fi
    }
}

# Sets mago to the linter's path.
need_mago() {
    mago=$cache/tools/bin/mago
    export MAGO_LOG=warn
    if [[ $("$mago" --version 2>/dev/null) != "mago $mago_version" ]]; then
        say "Building mago $mago_version, which takes a few minutes"
        env -u CARGO_TARGET_DIR cargo install mago --version "$mago_version" --locked --debug --force --root "$cache/tools"
    fi
}
