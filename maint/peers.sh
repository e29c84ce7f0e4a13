# shellcheck shell=bash
# Other MPIs and applications, from conda-forge. Sourced after common.sh.

peers=${PEERS:-$HOME/.cache/mpi-peers}

# install_peer NAME PACKAGE...
install_peer() {
    [[ ! -d $peers/$1/bin ]] || return 0
    command -v micromamba >/dev/null || die "micromamba is needed to install $2 from conda-forge"
    step "Installing ${*:2} in $peers/$1"
    quietly micromamba create -qy -p "$peers/$1" -c conda-forge "${@:2}"
}
