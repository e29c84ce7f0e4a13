/* The reuse of a team's memory, as in src/team/directory.c and bulk.c, for spin. maint/check --model
 * runs it.
 *
 * Two ranks make TEAMS teams one after another, and nothing holds them together. On each, rank 0
 * sends one message through the bulk cells, and rank 1 reads it or, as after an error, does not.
 * Meanwhile another team's leader takes the cells of any team that is idle, and writes over them.
 * An atomic block stands for the directory's lock or for one atomic operation. Memory is
 * sequentially consistent. */

#define RANKS 2
#define TEAMS 3
#define NO_ENTRY TEAMS

/* FAULT removes one safeguard, and spin must find what goes wrong. */
#define NONE 0
#define REUSE_BEFORE_ALL_HAVE_FREED 1
#define RESTART_POSITIONS 2
#define IGNORE_BALANCE 3
#define REVOKE_AT_ANY_EPOCH 4
#define REVOKE_WITHOUT_LOCKING 5

mtype = {UNUSED, LIVE, FREED, IDLE, IN_CALL, LOCKED, REVOKED};

typedef Entry {
    mtype state = UNUSED;
    byte identity, absent, references;
    short balance;
    byte position[RANKS]; /* each rank's kept private state */
    mtype use[RANKS] = IDLE;
    byte epoch[RANKS];
    bool small[RANKS]; /* the rank has gone back to the small cells */
    byte stamp, bulk_cell, small_cell;
}
Entry entries[TEAMS];
bool directory_locked;

#define E entries[e]

/* All of the region's pages are given back, and come again as zeros. */
inline wipe()
{
    E.stamp = 0; E.bulk_cell = 0; E.small_cell = 0;
    for (i : 0 .. RANKS - 1) {
        E.position[i] = 0; E.use[i] = IDLE; E.epoch[i] = 0; E.small[i] = false
    }
}

inline enter()
{
    d_step {
        !directory_locked;
        e = NO_ENTRY;
        for (i : 0 .. TEAMS - 1) {
            e = (entries[i].absent > 0 && entries[i].identity == team -> i : e)
        }
        if
        :: e == NO_ENTRY ->
            for (i : 0 .. TEAMS - 1) {
                e = (entries[i].state == FREED || (entries[i].state == UNUSED && e == NO_ENTRY) -> i : e)
            }
            if
            :: E.balance != 0 && FAULT != IGNORE_BALANCE -> wipe()
            :: else
            fi;
            E.state = LIVE; E.identity = team; E.absent = RANKS; E.references = RANKS; E.balance = 0
        :: else
        fi;
        E.absent--;
        position = (FAULT == RESTART_POSITIONS -> 0 : E.position[me]);
        i = 0
    }
}

inline pin()
{
    atomic {
        E.use[me] != LOCKED;
        E.small[me] = E.small[me] || E.use[me] == REVOKED;
        E.use[me] = IN_CALL
    }
}

inline unpin()
{
    atomic { E.use[me] = IDLE; E.epoch[me] = position }
}

inline release()
{
    E.position[me] = position;
    atomic { E.balance = E.balance + (me == 0 -> position : -position) }
    atomic {
        E.references--;
        if
        :: E.references == 0 || (FAULT == REUSE_BEFORE_ALL_HAVE_FREED && E.absent == 0) -> E.state = FREED
        :: else
        fi
    }
}

active [RANKS] proctype rank()
{
    byte me = _pid, team, e, position, i;
    for (team : 1 .. TEAMS) {
        enter();
        if
        :: me == 0 ->
            pin();
            if
            :: E.small[me] -> E.small_cell = team
            :: else -> E.bulk_cell = team
            fi;
            position++;
            E.stamp = position;
            unpin()
        :: me == 1 ->
            pin();
            E.stamp == position + 1;
            assert((E.small[me] -> E.small_cell : E.bulk_cell) == team);
            position++;
            unpin()
        :: me == 1 -> skip
        fi;
        release()
    }
}

active proctype other_team()
{
    byte e, epoch, locked, i;
    select(e : 0 .. TEAMS - 1);
    directory_locked = true;
    epoch = E.epoch[0];
    do
    :: atomic {
           locked < RANKS && E.state != UNUSED && E.use[locked] == IDLE &&
               (E.epoch[locked] == epoch || FAULT == REVOKE_AT_ANY_EPOCH);
           E.use[locked] = (FAULT == REVOKE_WITHOUT_LOCKING -> IDLE : LOCKED);
           locked++
       }
    :: break
    od;
    do
    :: i < locked -> E.use[i] = (locked == RANKS -> REVOKED : IDLE); i++
    :: else -> break
    od;
    if
    :: locked == RANKS -> E.bulk_cell = 0
    :: else
    fi;
    directory_locked = false
}
