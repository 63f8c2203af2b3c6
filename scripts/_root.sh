# Shared by the scripts in this folder. It says where the real components are installed, and how to become root.

# This folder is outside the checkout and /tmp, because test nodes and the checking user must be able to read it.
lab=${MODPROOF_LAB:-/var/tmp/modproof-lab}

can_be_root() {
    [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null || { [ -t 0 ] && command -v sudo >/dev/null && sudo -v; }
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        sudo --preserve-env=CI,MODPROOF_LAB,MODPROOF_OTHER_LMOD env PATH="$PATH:/usr/sbin" "$@"
    fi
}
