#!/usr/bin/env bash
# SHMCOLL_ASSERT is compiled into the engine that the unit tests link, and not into libshmcoll.
set -euo pipefail

release=$(nm --dynamic --undefined-only .libs/libshmcoll.so)
asserting=$(nm --undefined-only .libs/libasserting.a)

if [[ $release == *__assert_fail* ]]; then
    echo "libshmcoll.so has assertions" >&2
    exit 1
fi
if [[ $asserting != *__assert_fail* ]]; then
    echo "libasserting.a has no assertions" >&2
    exit 1
fi
