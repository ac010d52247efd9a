// A chain's table, which src/stage/chain.h describes, and its arguments.
#constants HEADER_LONGS BUFFERS

// Launches take turns with two sets of counts, so that each can clear the next one's.
#define COUNTS(turn) ((global uint *)table + (turn) * HEADER_LONGS)
#define DRAWN(counts) (counts)
#define DONE(counts) ((counts) + HEADER_LONGS / 2)

#define FIRST_TICKET(row) ((uint)(row)[0])
#define END_TICKET(row) ((uint)((row)[0] >> 32))
#define GROUPS(row) ((uint)(row)[1])
#define BODY(row) ((uint)((row)[1] >> 32) & 0xff)
#define AWAITED(row) ((uint)((row)[1] >> 40))
#define NUMBER(i) (long)row[2 + i]
#define FLOAT(i) as_float((uint)row[2 + i])
#define POINTER(i) (global void *)(buffers[row[2 + i] >> 56] + (row[2 + i] << 8 >> 8))

// The launch's numbers are its first row, its count of tickets, and its turn.
#define CHAIN_ARGUMENTS global ulong *table, \
#for i < BUFFERS
    global uchar *buffer${i}, \
#endfor
    const uint4 launch
