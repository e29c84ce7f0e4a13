# Turns the table of settings.md, which is made from src/config/settings.def, into man page entries.
BEGIN { FS = " *[|] *" }

/^[|] `SHMCOLL_/ {
    gsub(/\\/, "\\e")
    gsub(/`/, "")
    printf ".TP\n.B %s\n\\&%s\n.br\nValues: %s. Default: %s.\n", $2, $6, $4, $5
    if ($3 != "")
        printf ".br\nIn MPICH: MPIR_CVAR_%s.\n", $3
}
