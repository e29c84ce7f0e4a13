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

# fetch_source PACKAGE FOLDER [RELEASE]: unpacks Debian's source package as FOLDER, unless that
# exists. It is that of the system's own release unless another is named.
fetch_source() {
    [[ ! -d $2 ]] || return 0
    command -v apt-get >/dev/null || die "Debian's source package of $1 needs apt-get"
    install_packages dpkg-dev
    step "Getting Debian's source package of $1"
    local apt=$2.download archive='/(debian|ubuntu)[^ ]*/'
    [[ ! ${3-} ]] || archive=/debian/
    rm -rf "$apt"
    mkdir -p "$apt"/{lists/partial,cache,parts}
    # A list of sources of its own, so that the system's needs no deb-src line.
    apt-get indextargets --no-release-info 'Identifier: Packages' \
        --format "deb-src \$(REPO_URI) ${3:-\$(RELEASE)} \$(COMPONENT)" |
        grep -E "$archive .* (main|universe)$" | sort -u >"$apt/sources.list" ||
        die "apt knows no Debian archive to get the source from"
    local options=(-o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts="$apt/parts"
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt/cache")
    quietly apt-get "${options[@]}" update
    quietly env --chdir="$apt" apt-get "${options[@]}" source "$1"
    mv "$apt/$1"-*/ "$2"
    rm -rf "$apt"
}

# configure_in FOLDER [ARGUMENT...]: does nothing if that was done with the same arguments, since
# make keeps the rest up to date.
configure_in() {
    local folder=$1
    shift
    require_plain_path "$top"
    local arguments=("$top/configure" --prefix="$build/prefix" "$@")
    [[ $top/configure -nt $top/configure.ac && -f $top/Makefile.in ]] ||
        quietly autoreconf --install "$top"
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

# build_mpich_tests SOURCE FOLDER MPI-PREFIX LIST...: builds, in FOLDER, the programs of those
# folders of MPICH's test/mpi. One that does not compile for that MPI is left out.
build_mpich_tests() {
    local folder=$2 list
    # Without optimization they compile twice as fast.
    local arguments=("$1/test/mpi/configure" --with-mpi="$3" --disable-fortran --disable-cxx
        --disable-romio CFLAGS=-O0)
    if [[ ! -f $folder/arguments || $(<"$folder/arguments") != "${arguments[*]}" ]]; then
        step "Configuring MPICH's tests in $folder"
        rm -rf "$folder"
        mkdir -p "$folder"
        quietly env --chdir="$folder" "${arguments[@]}"
        echo "${arguments[*]}" >"$folder/arguments"
    fi
    step "Building MPICH's tests in ${*:4}"
    quietly make_in "$folder/dtpools"
    for list in "${@:4}"; do
        # Some entries read these from the working directory.
        find "$1/test/mpi/$list" -maxdepth 1 -name '*.txt' -exec cp {} "$folder/$list" \;
        make_in "$folder/$list" --keep-going >"$folder/$list/make.log" 2>&1 ||
            step "Some did not compile; see $folder/$list/make.log"
    done
}
