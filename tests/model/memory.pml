/*
 * Memory, with a store buffer for the writing thread. A store may become visible before older ones, unless it is a
 * release or they are to the same place; and a load passes them all. That is AArch64, and x86-64 allows only part of it.
 * The other threads need no buffer: docs/memory-ordering.md says why.
 */
#define BUFFERED 3

byte memory[PLACES];

typedef pending_store {
    byte place;
    byte value;
    bool is_release
};
pending_store buffer[BUFFERED];
byte buffered;
hidden byte step;

inline store(to, what, with_release) {
    d_step {
        buffered < BUFFERED;
        buffer[buffered].place = to;
        buffer[buffered].value = what;
        buffer[buffered].is_release = with_release;
        buffered++
    }
}

/* The writer sees its own stores. */
#define holds(slot, at) (buffered > slot && buffer[slot].place == (at))
#define load(at) \
    (holds(2, at) -> buffer[2].value : (holds(1, at) -> buffer[1].value : (holds(0, at) -> buffer[0].value : memory[at])))

/* What an atomic read-modify-write of the writer's waits for, and what membarrier(2) does. */
#define drained (buffered == 0)

#define may_pass(slot) \
    (buffered > slot && !buffer[slot].is_release && !holds(0, buffer[slot].place) && \
     (slot == 1 || !holds(1, buffer[slot].place)))

inline retire(slot) {
    memory[buffer[slot].place] = buffer[slot].value;
    buffered--;
    for (step : slot .. BUFFERED - 1) {
        buffer[step].place = (step < buffered -> buffer[step + 1].place : 0);
        buffer[step].value = (step < buffered -> buffer[step + 1].value : 0);
        buffer[step].is_release = (step < buffered -> buffer[step + 1].is_release : 0)
    }
    skip
}

proctype store_buffer() {
end:
    do
    :: d_step { buffered > 0; retire(0) }
    :: d_step { may_pass(1); retire(1) }
    :: d_step { may_pass(2); retire(2) }
    od
}
