# shellcheck shell=bash
# What the scripts beside this file share. Sourced; it does not change the working directory.
set -euo pipefail

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$top/build

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

step() {
    printf '== %s\n' "$*"
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
}

require_plain_path() {
    [[ $1 != *[[:space:]:\;\'\"\\\`\$\&\#\*\?\(\)\|\<\>]* ]] ||
        die "Libtool and LD_PRELOAD cannot use a path with spaces or shell punctuation: $1"
}

# Installs those of the Debian packages that are missing. Elsewhere, configure says what is.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        step "Not on Debian; assuming the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "ask root to run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    step "Installing ${missing[*]}"
    # Scripts that run side by side take turns, since apt would refuse the second.
    flock "$top/maint" "${as_root[@]}" apt-get update -qq
    flock "$top/maint" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs what a build needs, and the packages named.
install_build_packages() {
    install_packages gcc libc6-dev make autoconf automake libtool pkg-config libhwloc-dev \
        libatomic-ops-dev libcmocka-dev mpich libmpich-dev "$@"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        die "failed: $*"
    }
}

# configure_in FOLDER [ARGUMENT...]: does nothing if that was done with the same arguments, since
# make keeps the rest up to date.
configure_in() {
    local folder=$1
    shift
    require_plain_path "$top"
    local arguments=("$top/configure" --prefix="$build/prefix" "$@")
    [[ -f $top/configure && -f $top/Makefile.in ]] || quietly autoreconf --install "$top"
    if [[ -f $folder/Makefile && -f $folder/arguments &&
        $(<"$folder/arguments") == "${arguments[*]}" ]]; then
        return
    fi
    step "Configuring in $folder"
    mkdir -p "$folder"
    quietly env --chdir="$folder" "${arguments[@]}"
    echo "${arguments[*]}" >"$folder/arguments"
}

# make_in FOLDER [ARGUMENT...]
make_in() {
    make --no-print-directory --silent --jobs="$(nproc)" --directory="$1" "${@:2}"
}

build_library() {
    configure_in "$build"
    step "Building in $build"
    make_in "$build"
}
