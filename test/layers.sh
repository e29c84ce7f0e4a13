#!/usr/bin/env bash
# A folder of src includes only its own headers and those of the folders before it in this list,
# and only the last two include mpi.h. Any folder may read the two tables, which hold no code.
# coll/alg counts as part of coll, which calls the algorithms through alg/algs.h.
set -euo pipefail
cd "${srcdir:?}/src"

folders='util config kernel sys topo transport team coll rma mpi tools'

# shellcheck disable=SC2016 # the $0 is awk's
find . -type f \( -name '*.[ch]' -o -name '*.def' \) -print0 | xargs -0 awk -v folders="$folders" '
    # The position in the list of the folder that has the path, or 0.
    function level(path,    i) {
        for (i = 1; i <= count; i++)
            if (index(path, folder[i] "/") == 1)
                return i
        return 0
    }
    function refuse(reason) {
        print "src/" file ":" FNR ": " reason
        failed = 1
    }
    BEGIN { count = split(folders, folder) }
    FNR == 1 {
        file = substr(FILENAME, 3)
        if (!level(file))
            refuse("its folder is not in the list")
    }
    /^[ \t]*#[ \t]*include/ && match($0, /["<][^">]*/) {
        header = substr($0, RSTART + 1, RLENGTH - 1)
        if (header == "coll/ops.def" || header == "coll/alg/algs.def")
            next
        if (header ~ /(^|\/)\.\.\//)
            refuse(header " is not named from src")
        else if (header ~ /(^|\/)mpi\.h$/ && level(file) < level("mpi/"))
            refuse("the engine includes " header)
        else if (substr($0, RSTART, 1) == "\"" && level(header) > level(file))
            refuse(header " belongs to a later folder")
    }
    END { exit failed }'
