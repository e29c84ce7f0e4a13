#!/usr/bin/env bash
# Every function of shmcoll.h has an installed man page that shows its true prototype, and every
# status is explained.
set -euo pipefail

header=${srcdir:?}/include/shmcoll.h
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"${MAKE:-make}" --silent man3dir="$stage/man3" install-man3 install-data-hook

complain() {
    echo "$*" >&2
    exit 1
}

while read -r function; do
    page=$stage/man3/$function.3
    [[ -f $page ]] || complain "no page in doc/man3 has $function in its NAME section"
    target=$(sed -n 's/^\.so //p' "$page")
    grep -q "[ *]$function(" "$stage/${target:-man3/$function.3}" ||
        complain "no SYNOPSIS shows $function"
done < <(grep -oE '\bshmcoll_[a-z0-9_]+\(' "$header" | tr -d '(' | sort -u)

while read -r status; do
    grep -qw "$status" "$stage/man3/libshmcoll.3" || complain "libshmcoll.3 leaves out $status"
done < <(grep -oE 'SHMCOLL_(DECLINED|ERR)_[A-Z]+' "$header")

for page in "$srcdir"/doc/man3/*.3; do
    sed -n '/^\.SH SYNOPSIS/,/^\.EE/{/^\./!p}' "$page" | cc -I"${header%/*}" -fsyntax-only -x c -
    if command -v groff >/dev/null; then
        warnings=$(groff -man -ww -z "$page" 2>&1)
        [[ -z $warnings ]] || complain "$warnings"
    fi
done
