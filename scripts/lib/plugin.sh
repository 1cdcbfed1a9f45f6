# shellcheck shell=bash

# Copies the plugin, as a site gets it, to a directory that does not exist yet.
copy_plugin() {
    cp -R php "$1"
    rm -r "$1/drop-in"
    cp LICENSE "$1"
    chmod -R u=rwX,go=rX "$1"
}
