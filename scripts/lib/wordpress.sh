# shellcheck shell=bash disable=SC2154
# Gets WordPress: from the machine's Debian mirror, whose signatures apt checks, or else from wordpress.org.

declare -A wordpress_suites=([6.1]=bookworm [6.8]=trixie [7.1]=sid)

# Sets OCP_WORDPRESS, unless it is set, to a tree of the series in OCP_WORDPRESS_VERSION.
need_wordpress() {
    local series=${OCP_WORDPRESS_VERSION:-7.1} work
    if [[ -z ${OCP_WORDPRESS:-} ]]; then
        [[ $series =~ ^[0-9]+\.[0-9]+$ ]] || die "'$series' is not a WordPress series such as 6.1"
        OCP_WORDPRESS=$cache/wordpress-$series
        if [[ ! -d $OCP_WORDPRESS ]]; then
            say "Downloading WordPress $series"
            work=$OCP_WORDPRESS.partial
            rm -rf "$work"
            mkdir -p "$work"
            if [[ -n ${wordpress_suites[$series]:-} ]] && grep -qx 'ID=debian' /etc/os-release; then
                wordpress_from_debian "${wordpress_suites[$series]}" "$work"
            else
                wordpress_from_upstream "$series" "$work"
            fi
            mv -T "$work/wordpress" "$OCP_WORDPRESS"
            rm -rf "$work"
        fi
    fi
    OCP_WORDPRESS=$(absolute "$OCP_WORDPRESS")
    export OCP_WORDPRESS
    say "WordPress $(sed -n "s/^\$wp_version = '\(.*\)';/\1/p" "$OCP_WORDPRESS/wp-includes/version.php")"
}

wordpress_from_upstream() {
    local url=https://wordpress.org/wordpress-$1.tar.gz archive=$2/wordpress.tar.gz sum
    need_commands curl update-ca-certificates=ca-certificates
    curl -fsSL -o "$archive" "$url"
    sum=$(curl -fsSL "$url.sha1")
    sha1sum --check --quiet <<<"$sum  $archive"
    tar -xzf "$archive" -C "$2"
}

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Unpacks a suite's packages with a private apt state, so that the system's sources stay as they are.
wordpress_from_debian() {
    local work=$2 tree=$2/root/usr/share/wordpress mirror theme
    [[ -n $(debian_mirror) ]] || apt_update
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || die 'apt knows no Debian mirror; set OCP_WORDPRESS to a WordPress directory'
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$work/sources.list"
    mkdir -p "$work/lists/partial" "$work/cache"
    local apt=(
        apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work/cache"
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)"
    )
    "${apt[@]}" update --error-on=any || {
        apt_install debian-archive-keyring
        "${apt[@]}" update --error-on=any
    }

    # Debian replaces some bundled libraries with links into their own packages.
    unpack_debs "$work" wordpress libjs-cropper libjs-jquery-ui libjs-lodash libjs-underscore \
        libphp-phpmailer node-lodash php-getid3
    theme=$(sed -n "s/.*define( 'WP_DEFAULT_THEME', '\(.*\)' );/\1/p" "$tree/wp-includes/default-constants.php")
    unpack_debs "$work" "wordpress-theme-$theme"
    rm -f "$tree/wp-config.php" "$tree/.htaccess"
    find "$tree" -xtype l -delete
    cp -RL --preserve=timestamps "$tree" "$work/wordpress"
}

unpack_debs() (
    cd "$1" || exit
    shift
    "${apt[@]}" download "$@"
    for package; do
        dpkg-deb -x "$package"_*.deb root
    done
)
