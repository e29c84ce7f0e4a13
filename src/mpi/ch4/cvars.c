/* A control variable MPIR_CVAR_SHMCOLL_<name> for each row of config/settings.def.
 *
 * The engine holds the settings, and reads the environment itself. A variable is refreshed from
 * there before each read, and each write is passed on. So is a write to one of MPICH's own
 * variables that a row honours.
 *
 * MPICH's variables give back whatever was written to them, and its tests demand that of ours.
 * So a bad value stays in the variable while the setting keeps its old one, and there is a
 * warning if it is still there when settings are next used. */
#include "mpi/ch4/glue.h"

#include <pthread.h>

#include "config/settings.h"
#include "util/error.h"

#define PREFIX "MPIR_CVAR_"
#define CATEGORY "SHMCOLL"

enum { NAME_BYTES = 96, CAUSE_BYTES = 512 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `refused` and `cause` */

static struct {
    char name[NAME_BYTES]; /* MPICH's index of names points here */
    union {
        int small;
        unsigned long long large;
    } number;                /* MPICH keeps a string's bytes itself */
    bool refused;            /* the variable holds a bad value */
    char cause[CAUSE_BYTES]; /* of a refusal that has not been printed */
} variables[SHMCOLL_SETTING_COUNT];

static MPI_Datatype datatype_for(const shmcoll_setting_info *row)
{
    if (row->kind == SHMCOLL_KIND_CHOICE || row->kind == SHMCOLL_KIND_PATH)
        return MPI_CHAR;
    return row->kind == SHMCOLL_KIND_SIZE || row->most > INT_MAX ? MPI_UNSIGNED_LONG_LONG : MPI_INT;
}

void MPIDI_SHMCOLL_cvars_register(void)
{
    MPIR_T_cat_add_desc(CATEGORY, "Collectives through shared memory inside a node");
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const shmcoll_setting_info *row = shmcoll_setting_info_of(setting);
        MPI_Datatype datatype = datatype_for(row);
        snprintf(variables[setting].name, NAME_BYTES, PREFIX "%s", row->name);

        char description[1024];
        snprintf(description, sizeof description, "%s Allowed: ", row->help);
        shmcoll_setting_append_allowed(description, sizeof description, row);

        int count = 1;
        if (datatype == MPI_CHAR)
            count = row->kind == SHMCOLL_KIND_PATH ? PATH_MAX : MPIR_CVAR_MAX_STRLEN;
        MPIR_T_CVAR_REGISTER_impl(datatype, variables[setting].name, &variables[setting].number,
                                  count, NULL, MPI_T_VERBOSITY_USER_BASIC, MPI_T_BIND_NO_OBJECT,
                                  MPI_T_SCOPE_ALL_EQ, NULL, NULL,
                                  (MPIR_T_cvar_value_t){.str = NULL}, CATEGORY, description);
    }
}

static const cvar_table_entry_t *cvar_at(const void *address)
{
    const cvar_table_entry_t *cvar = NULL;
    do
        cvar = (const cvar_table_entry_t *) utarray_next(cvar_table, cvar);
    while (cvar && cvar->addr != address);
    return cvar;
}

/* Whether `cvar` is the variable that has this name after its prefix. */
static bool is_named(const cvar_table_entry_t *cvar, const char *name)
{
    return cvar && name && strncmp(cvar->name, PREFIX, strlen(PREFIX)) == 0 &&
           strcmp(cvar->name + strlen(PREFIX), name) == 0;
}

static void refresh(const cvar_table_entry_t *cvar, const shmcoll_setting_info *row, void *address)
{
    int64_t number = 0;
    shmcoll_setting_number(row->name, &number);
    if (cvar->datatype == MPI_CHAR)
        shmcoll_setting_text(row->name, address, (size_t) cvar->count);
    else if (cvar->datatype == MPI_INT)
        *(int *) address = (int) number;
    else
        *(unsigned long long *) address = (unsigned long long) number;
}

void MPIDI_SHMCOLL_cvar_read(void *address)
{
    const cvar_table_entry_t *cvar = cvar_at(address);
    pthread_mutex_lock(&lock);
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++)
        if (is_named(cvar, shmcoll_setting_info_of(setting)->name) && !variables[setting].refused)
            refresh(cvar, shmcoll_setting_info_of(setting), address);
    pthread_mutex_unlock(&lock);
}

/* What a user would write for `value`, which counts in `unit`. May use `room`. */
static const char *as_text(const cvar_table_entry_t *cvar, const void *value, int64_t unit,
                           char room[NAME_BYTES])
{
    if (cvar->datatype == MPI_CHAR)
        return value;
    if (cvar->addr == &MPIR_CVAR_COLLECTIVE_FALLBACK) {
        int choice = *(const int *) value;
        return choice == MPIR_CVAR_COLLECTIVE_FALLBACK_error   ? "error"
               : choice == MPIR_CVAR_COLLECTIVE_FALLBACK_print ? "print"
                                                               : "silent";
    }
    if (cvar->datatype == MPI_INT)
        snprintf(room, NAME_BYTES, "%lld", (long long) *(const int *) value * unit);
    else
        snprintf(room, NAME_BYTES, "%llu", *(const unsigned long long *) value);
    return room;
}

void MPIDI_SHMCOLL_cvar_write(const void *address, const void *value)
{
    const cvar_table_entry_t *cvar = cvar_at(address);
    pthread_mutex_lock(&lock);
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        const shmcoll_setting_info *row = shmcoll_setting_info_of(setting);
        bool ours = is_named(cvar, row->name);
        if (!ours && !is_named(cvar, row->mpich))
            continue;
        char room[NAME_BYTES];
        const char *text = as_text(cvar, value, ours ? 1 : row->mpich_unit, room);
        bool refused = shmcoll_setting_set(row->name, text) != SHMCOLL_OK;
        variables[setting].refused = ours && refused;
        variables[setting].cause[0] = '\0';
        if (refused)
            snprintf(variables[setting].cause, CAUSE_BYTES, "the write to %s has no effect: %s",
                     cvar->name, shmcoll_last_error());
    }
    pthread_mutex_unlock(&lock);
}

void MPIDI_SHMCOLL_cvars_warn(void)
{
    pthread_mutex_lock(&lock);
    for (shmcoll_setting setting = 0; setting < SHMCOLL_SETTING_COUNT; setting++) {
        if (variables[setting].cause[0] != '\0')
            shmcoll_warn("%s", variables[setting].cause);
        variables[setting].cause[0] = '\0';
    }
    pthread_mutex_unlock(&lock);
}
