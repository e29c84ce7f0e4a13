#!/usr/bin/env bash
# Installs the engine, then builds the examples with nothing but pkg-config's flags and runs them.
set -euo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"${MAKE:-make}" --silent DESTDIR="$stage" \
    install-libLTLIBRARIES lib_LTLIBRARIES=libshmcoll.la install-includeHEADERS install-pkgconfigDATA
folder=$(dirname "$(find "$stage" -name shmcoll.pc)")
read -ra flags < <(PKG_CONFIG_PATH=$folder PKG_CONFIG_SYSROOT_DIR=$stage \
    pkg-config --cflags --libs shmcoll)
export LD_LIBRARY_PATH=${folder%/*}

for example in allreduce job_pool; do
    cc -Wall -Wextra -Werror "${srcdir:?}/examples/$example.c" "${flags[@]}" -o "$stage/$example"
done

diff <("$stage/allreduce" | sort) <(printf 'worker %d: pi is about 3.14159\n' 0 1 2 3)

workers=()
for rank in 2 1; do
    "$stage/job_pool" "primes-$$" $rank 3 &
    workers+=($!)
done
diff <("$stage/job_pool" "primes-$$" 0 3) <(echo '9592 primes below 100000')
for worker in "${workers[@]}"; do
    wait "$worker"
done
