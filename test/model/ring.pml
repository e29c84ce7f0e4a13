/* The rings of src/transport and the steps over them, for spin. maint/check --model runs it.
 *
 * Three ranks make every possible series of CALLS steps: release or gather, over a chain or a star
 * with any root, or exchange; each with a span of 1 to LONGEST lines. A line holds the position
 * that it was written for, so a reader can tell a stale line from one that was reused too early.
 * spin reports a deadlock as an invalid end state.
 *
 * With STAMPED this is the ring of lines, and otherwise that of cells. Memory is sequentially
 * consistent, counters do not wrap, and a rank does not remember counters that it has read. */

#define RANKS 3
#define MOST_UNACKED 2

/* FAULT removes one safeguard, and spin must find what goes wrong. */
#define NONE 0
#define NO_WAIT_FOR_WRITER 1
#define NO_WAIT_FOR_READERS 2
#define PUBLISH_BEFORE_WRITING 3
#define DRAIN_BEFORE_READING 4
#define TRACK_ONE_READER 5
#define TRUST_ANY_STEP 6
#define WRITERS_DO_NOT_DRAIN 7

#define BIT(rank) (1 << (rank))
#define OTHERS (BIT(RANKS) - 1 - BIT(me))
#define LINE(rank, position) ((rank) * CAPACITY + (position) % CAPACITY)

mtype = {RELEASE, GATHER, EXCHANGE};

/* The first rank to reach a call chooses it for all, and the last one wipes it. */
typedef Call {
    mtype kind;
    byte root, length, takers;
    bool chain;
}
Call calls[CALLS];

byte payload[RANKS * CAPACITY], stamp[RANKS * CAPACITY];
byte filled[RANKS], drained[RANKS];

typedef Unacked {
    byte start, end, readers;
}

inline choose(call)
{
    if
    :: call.kind = EXCHANGE
    :: if
       :: call.kind = RELEASE
       :: call.kind = GATHER
       fi;
       select(i : 0 .. RANKS - 1);
       call.root = (number == 0 -> 0 : i); /* the ranks are alike until then */
       if
       :: call.chain = true
       :: skip
       fi
    fi;
    select(i : 1 .. LONGEST);
    call.length = i
}

#define PARENT(call, rank) \
    ((rank) == call.root -> 0 : BIT((call.chain -> ((rank) + RANKS - 1) % RANKS : call.root)))

/* Finds whom this rank reads and who reads it, and takes the next span. */
inline begin(call)
{
    kind = call.kind;
    for (i : 0 .. RANKS - 1) {
        readers = readers | (PARENT(call, i) == BIT(me) -> BIT(i) : 0)
    }
    if
    :: kind == RELEASE -> writers = PARENT(call, me)
    :: kind == GATHER -> writers = readers; readers = PARENT(call, me)
    :: kind == EXCHANGE -> writers = OTHERS; readers = OTHERS
    fi;
    start = end;
#ifndef STAMPED
    /* A cell is never split. */
    start = (start % CAPACITY + call.length > CAPACITY -> (start / CAPACITY + 1) * CAPACITY : start);
#endif
    end = start + call.length;
    call.takers++;
    if
    :: call.takers == RANKS -> call.kind = 0; call.root = 0; call.length = 0; call.chain = false
    :: else
    fi;
    i = 0
}

#define DONE_WITH(span, rank) (!(span.readers & BIT(rank)) || drained[rank] >= span.end)
#define ACKED(span) \
    (FAULT == NO_WAIT_FOR_READERS || span.end <= drained_by_all || \
     (DONE_WITH(span, 0) && DONE_WITH(span, 1) && DONE_WITH(span, 2)))

/* shmcoll_step_claim. Counters only grow, so waiting for all readers at once is equivalent. */
inline claim()
{
    do
    :: unacked_count == MOST_UNACKED || (unacked_count > 0 && unacked[0].start + CAPACITY < end) ->
       d_step {
           ACKED(unacked[0]);
           unacked[0].start = unacked[1].start; unacked[1].start = 0;
           unacked[0].end = unacked[1].end; unacked[1].end = 0;
           unacked[0].readers = unacked[1].readers; unacked[1].readers = 0;
           unacked_count--
       }
    :: else -> break
    od
}

inline write_payload()
{
    for (i : start .. end - 1) {
        payload[LINE(me, i)] = i + 1
    }
    i = 0
}

inline publish()
{
#ifdef STAMPED
    for (i : start .. end - 1) {
        stamp[LINE(me, i)] = i + 1
    }
    i = 0
#else
    filled[me] = end
#endif
}

inline track()
{
    unacked[unacked_count].start = start;
    unacked[unacked_count].end = end;
    unacked[unacked_count].readers = (FAULT == TRACK_ONE_READER -> readers & -readers : readers);
    unacked_count++
}

#ifdef STAMPED
#define THERE(rank, position) (stamp[LINE(rank, position)] == (position) + 1)
#define ARRIVED(rank) (THERE(rank, start) && THERE(rank, end - 1))
#else
#define ARRIVED(rank) (filled[rank] >= end)
#endif
#define READY(rank) (!(writers & BIT(rank)) || FAULT == NO_WAIT_FOR_WRITER || ARRIVED(rank))

/* Lines only get newer, so checks at the first and last moment of reading cover it all. */
inline check_payload()
{
    for (i : 0 .. RANKS * LONGEST - 1) {
        assert(!(writers & BIT(i / LONGEST)) || start + i % LONGEST >= end ||
               payload[LINE(i / LONGEST, start + i % LONGEST)] == start + i % LONGEST + 1)
    }
    i = 0
}

inline receive()
{
    READY(0) && READY(1) && READY(2);
    check_payload();
    drained[me] = (FAULT == DRAIN_BEFORE_READING -> end : drained[me])
}

/* Other ranks move between two atomic blocks, and wherever this one has to wait inside a block. */
active[RANKS] proctype rank()
{
    byte me = _pid, number, i;
    byte start, end, drained_by_all;
    mtype kind;
    byte writers, readers;         /* sets of ranks */
    Unacked unacked[MOST_UNACKED]; /* the oldest first */
    byte unacked_count;

    do
    :: number == CALLS -> break
    :: atomic {
           number < CALLS;
           if
           :: calls[number].takers == 0 -> choose(calls[number])
           :: else
           fi;
           begin(calls[number]);
           if
           :: kind != EXCHANGE -> receive()
           :: else
           fi;
           if
           :: readers && FAULT == PUBLISH_BEFORE_WRITING -> claim(); publish()
           :: readers && FAULT != PUBLISH_BEFORE_WRITING -> claim(); write_payload()
           :: else
           fi
       }
       if
       :: atomic { readers && FAULT == PUBLISH_BEFORE_WRITING -> write_payload(); track() }
       :: atomic { readers && FAULT != PUBLISH_BEFORE_WRITING -> publish(); track() }
       :: readers == 0
       fi;
       atomic {
           if
           :: kind == EXCHANGE -> receive()
           :: else -> check_payload()
           fi;
           drained[me] = (FAULT == WRITERS_DO_NOT_DRAIN && readers -> drained[me] : end);
#ifdef STAMPED
           /* Data from every rank acknowledges all earlier steps. */
           drained_by_all = (kind == EXCHANGE || FAULT == TRUST_ANY_STEP -> start : drained_by_all);
#endif
           kind = 0; writers = 0; readers = 0; start = 0;
           number++
       }
    od
}
