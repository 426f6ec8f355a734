/*
 * How chunks pass between a writer, the agent's revoker and the server. Most inlines are the C function of that name, in
 * agent/lane.h, agent/lane.c, agent/write.c or server/agents/chunk_reader.c, with a step for each access that another
 * thread could notice. Lengths count records. A record is its lane and its number in that lane.
 *
 * It asserts that the server gets each lane's published records whole, once and in order, and in the end all of them;
 * that it never takes an honest agent for corrupt; and that a reservation open at death counts as one loss.
 */

/* What happens besides writing and reading, as a sum in the variable STORY. */
#define REVOKING 1
#define NESTING 2
#define WRITER_KILLED 4
#define SERVER_REPLACED 8

/* One precaution that is left out, in the variable FLAW. */
#define RELAXED_PUBLISH 1
#define RELAXED_READ 2
#define STATE_CLEARED_LAST 3
#define LENGTH_BEFORE_STATE 4
#define NO_CLAIM_CHECK 5
#define BIT_CLEARED_FIRST 6
#define NO_MEMBARRIER 7
#define NO_COMPILER_FENCE 8
#define NO_BUSY_CHECK 9
#define RELAXED_LEAVE 10
#define NO_MARK_CHECK 11
#define HELD_BEFORE_LIMIT 12
#define ONE_LANE 13
#define OPEN_CHUNKS_UNREAD 14
#define LINES_TAKEN_FIRST 15

byte story, flaw, writes, capacity; /* the last two from WRITES and CAPACITY, which is 1 or 2 */

#define CHUNKS 2
#define FREE 0
#define OPEN 1
#define SEALED 2
#define RESERVED 4 /* in PROGRESS */
#define MARK 4     /* in HELD, which is otherwise the chunk plus 1 */

#define TAKEN(chunk) (chunk)
#define STATE(chunk) (2 + chunk)
#define PROGRESS(chunk) (4 + chunk)
#define READ(chunk) (6 + chunk)
#define CLAIM(chunk) (8 + chunk) /* with the lane in its low bit, for `tid` and `depth` */
#define RECORD(chunk, index) (10 + 2 * chunk + index)
#define BUSY(lane) (14 + lane)
#define LIMIT(lane) (16 + lane)
#define HELD(lane) (18 + lane)
#define CLAIMS 20
#define PLACES 21

#include "memory.pml"

/* The owner's own. */
byte used[2], owned[2];
bool in_handler, is_dead;

/* For the assertions only. */
byte published[2], delivered[2], lost;
bool has_reservation;

/* ---- The writer ---- */

inline hold() {
    if
    :: flaw == HELD_BEFORE_LIMIT -> store(HELD(lane), owned[lane] + 1, true); store(LIMIT(lane), capacity, true)
    :: else -> store(LIMIT(lane), capacity, true); store(HELD(lane), owned[lane] + 1, true)
    fi;
    fits = true
}

inline claim() {
    atomic {
        drained;
        if
        :: !memory[TAKEN(0)] -> owned[lane] = 0; fits = true
        :: memory[TAKEN(0)] && !memory[TAKEN(1)] -> owned[lane] = 1; fits = true
        :: else
        fi;
        memory[TAKEN(owned[lane])] = memory[TAKEN(owned[lane])] | fits
    }
    if
    :: fits ->
        d_step { drained; seen = memory[CLAIMS]; memory[CLAIMS]++; used[lane] = 0 }
        atomic { store(CLAIM(owned[lane]), 2 * seen + lane, false); seen = 0 }
        store(STATE(owned[lane]), OPEN, true);
        hold()
    :: else
    fi
}

inline lane_make_room() {
    d_step { drained; seen = memory[HELD(lane)]; memory[HELD(lane)] = 0 }
    if
    :: d_step { seen && used[lane] < capacity; seen = 0 }
        hold()
    :: else ->
        store(LIMIT(lane), 0, false);
        if
        :: atomic { seen; store(STATE(owned[lane]), SEALED, true); seen = 0 }
        :: else
        fi;
        if
        :: claim()
        :: skip /* it defers to writers that wait */
        fi
    fi
}

inline lane_enter() {
    lane = (load(BUSY(0)) && flaw != ONE_LANE);
    if
    :: flaw == NO_COMPILER_FENCE -> fits = (used[lane] < load(LIMIT(lane))); store(BUSY(lane), 1, false)
    :: else -> store(BUSY(lane), 1, false); fits = (used[lane] < load(LIMIT(lane)))
    fi
}

inline lane_hold_open() {
    atomic { store(PROGRESS(owned[lane]), RESERVED + used[lane], true); has_reservation = true }
}

inline lane_append() {
    atomic { store(RECORD(owned[lane], used[lane] % 2), 2 * (published[lane] + 1) + lane, false); used[lane]++ }
}

inline lane_publish(count) {
    atomic {
        store(PROGRESS(owned[lane]), used[lane], flaw != RELAXED_PUBLISH);
        published[lane] = published[lane] + count;
        has_reservation = false
    }
}

/* With no room the event is dropped, which the loss table counts with an atomic addition. */
inline ringside_write() {
    lane_enter();
    if
    :: lane -> store(LIMIT(0), 0, false) /* writer_note_record_elsewhere */
    :: else
    fi;
    if
    :: !fits -> lane_make_room()
    :: else
    fi;
    if
    :: fits -> lane_append(); lane_publish(1)
    :: fits && (story & WRITER_KILLED) ->
        lane_hold_open();
        if
        :: lane_append(); lane_publish(1) /* ringside_commit */
        :: lane_publish(0)                /* ringside_cancel */
        fi
    :: else
    fi;
    atomic { store(BUSY(lane), 0, flaw != RELAXED_LEAVE); fits = false }
}

proctype writer() provided (!in_handler && !is_dead) {
    byte lane, seen;
    bool fits;
    do
    :: d_step { writes > 0; writes-- }
        ringside_write()
    :: else -> break
    od;
    is_dead = true
}

/* It may interrupt the writer between any two steps. */
proctype signal_handler() provided (!is_dead) {
    byte lane, seen;
    bool fits;
    in_handler = true;
    ringside_write();
    in_handler = false
}

proctype killer() {
    is_dead = true
}

/* ---- The agent's own thread. The server may call any chunk idle at any time, so it does not ask. ---- */

proctype revoker() provided (!is_dead) {
    byte held;
    do
    :: /* lane_begin_revoking */
        d_step { memory[HELD(0)]; memory[HELD(0)] = memory[HELD(0)] | MARK }
        memory[LIMIT(0)] = 0;
        drained || flaw == NO_MEMBARRIER;
        /* lane_finish_revoking */
        held = memory[HELD(0)];
        if
        :: ((held & MARK) || held && flaw == NO_MARK_CHECK) && (!memory[BUSY(0)] || flaw == NO_BUSY_CHECK) ->
            d_step { held = (memory[HELD(0)] == held -> held : 0); memory[HELD(0)] = (held -> 0 : memory[HELD(0)]) }
            if
            :: d_step { held; memory[STATE(held % MARK - 1)] = SEALED; held = 0 }
            :: else
            fi
        :: else -> held = 0
        fi
    od
}

/* ---- The server ---- */

typedef unread {
    bool is_wanted;
    byte state, progress, read, number;
    byte early[2] /* its records, as loads that did not wait for the length saw them */
};
unread noted[CHUNKS];
byte claims, current;
bool is_last, is_replaced, may_reread[2];

#define length(chunk) (noted[chunk].progress % RESERVED)
#define lane_of(chunk) (noted[chunk].number % 2)

inline forget(chunk) {
    noted[chunk].is_wanted = 0; noted[chunk].state = 0; noted[chunk].progress = 0; noted[chunk].read = 0;
    noted[chunk].number = 0; noted[chunk].early[0] = 0; noted[chunk].early[1] = 0
}

inline note_chunk(chunk) {
    if
    :: memory[TAKEN(chunk)] ->
        d_step {
            noted[chunk].state = memory[STATE(chunk)];
            noted[chunk].progress = (flaw == LENGTH_BEFORE_STATE -> memory[PROGRESS(chunk)] : 0);
            noted[chunk].early[0] = (flaw == RELAXED_READ -> memory[RECORD(chunk, 0)] : 0);
            noted[chunk].early[1] = (flaw == RELAXED_READ -> memory[RECORD(chunk, 1)] : 0)
        }
        d_step {
            if
            :: flaw == LENGTH_BEFORE_STATE -> noted[chunk].state = memory[STATE(chunk)]
            :: else -> noted[chunk].progress = memory[PROGRESS(chunk)]
            fi;
            noted[chunk].read = memory[READ(chunk)];
            noted[chunk].number = memory[CLAIM(chunk)];
            if
            :: noted[chunk].state == FREE || noted[chunk].state == OPEN && flaw == OPEN_CHUNKS_UNREAD -> forget(chunk)
            :: else ->
                assert(noted[chunk].read <= length(chunk) && noted[chunk].number / 2 < memory[CLAIMS]);
                if
                :: noted[chunk].number / 2 < claims || flaw == NO_CLAIM_CHECK -> noted[chunk].is_wanted = true
                :: else -> forget(chunk)
                fi
            fi
        }
    :: else
    fi
}

/* A new server may begin with records that the last one took and had no time to note: they are only counted. */
inline take_record() {
    step = (flaw == RELAXED_READ -> noted[current].early[noted[current].read]
                                  : memory[RECORD(current, noted[current].read)]);
    assert(step > 1 && step % 2 == lane_of(current));
    assert(step / 2 == delivered[step % 2] + 1 || may_reread[step % 2] && step / 2 <= delivered[step % 2]);
    delivered[step % 2] = step / 2;
    may_reread[step % 2] = false;
    noted[current].read++
}

inline take_cache_lines() {
    d_step { memory[RECORD(current, 0)] = 0; memory[RECORD(current, 1)] = 0 }
}

inline clear_bit() {
    memory[TAKEN(current)] = 0
}

inline free_chunk() {
    take_cache_lines();
    if
    :: flaw == BIT_CLEARED_FIRST ->
        clear_bit(); memory[STATE(current)] = FREE; memory[PROGRESS(current)] = 0; memory[READ(current)] = 0
    :: flaw == STATE_CLEARED_LAST ->
        memory[PROGRESS(current)] = 0; memory[READ(current)] = 0; memory[STATE(current)] = FREE; clear_bit()
    :: else ->
        memory[STATE(current)] = FREE; memory[PROGRESS(current)] = 0; memory[READ(current)] = 0; clear_bit()
    fi
}

inline chunk_reader_pass() {
    d_step { is_last = is_dead && drained; claims = memory[CLAIMS] }
    note_chunk(0);
    note_chunk(1);
    do
    :: d_step {
            noted[0].is_wanted || noted[1].is_wanted;
            claims = 0;
            current = !noted[0].is_wanted || noted[1].is_wanted && noted[1].number < noted[0].number
        }
        do
        :: d_step { noted[current].read < length(current); take_record() }
        :: else -> break
        od;
        if
        :: flaw == LINES_TAKEN_FIRST && noted[current].state == SEALED -> take_cache_lines()
        :: else
        fi;
        atomic {
            memory[READ(current)] = noted[current].read;
            lost = lost + (noted[current].progress >= RESERVED && (noted[current].state == SEALED || is_last))
        }
        if
        :: noted[current].state == SEALED -> free_chunk()
        :: else
        fi;
        d_step { forget(current); current = 0 }
    :: else -> break
    od
}

inline serve() {
    do
    :: !is_last -> chunk_reader_pass()
    :: else -> break
    od;
    assert(delivered[0] == published[0] && delivered[1] == published[1] && lost == has_reservation)
}

proctype first_server() provided (!is_replaced) {
    serve()
}

proctype second_server() {
    serve()
}

init {
    atomic {
        c_code {
            now.story = atoi(getenv("STORY"));
            now.flaw = atoi(getenv("FLAW"));
            now.writes = atoi(getenv("WRITES"));
            now.capacity = atoi(getenv("CAPACITY"));
        };
        run store_buffer();
        run writer();
        run first_server();
        if :: story & REVOKING -> run revoker() :: else fi;
        if :: story & NESTING -> run signal_handler() :: else fi;
        if :: story & WRITER_KILLED -> run killer() :: else fi
    }
    atomic {
        (story & SERVER_REPLACED) && !is_last;
        is_replaced = true;
        forget(0); forget(1); claims = 0; current = 0;
        may_reread[0] = true; may_reread[1] = true;
        run second_server()
    }
}
