#!/usr/bin/env bash
# libshmcoll exports the functions that shmcoll.h declares, and nothing else.
set -euo pipefail

declared=$(grep -oE '\bshmcoll_[a-z0-9_]+\(' "${srcdir:?}/include/shmcoll.h" | tr -d '(' | sort -u)
exported=$(nm --dynamic --defined-only .libs/libshmcoll.so |
    awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort -u)
diff --unified=0 --label declared --label exported <(echo "$declared") <(echo "$exported")
