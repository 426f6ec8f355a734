/* The numbers of the fields in a block of code. */
#ifndef SERVER_RECORDINGS_FORMAT_CODE_FIELDS_H
#define SERVER_RECORDINGS_FORMAT_CODE_FIELDS_H

enum {
    ENTRY_RANGE = 1,
    ENTRY_UNLOAD,
    ENTRY_STATE
};

/* An unload has the first five of these. */
enum {
    RANGE_START = 1,
    RANGE_SIZE,
    RANGE_KIND,
    RANGE_LOADED,
    RANGE_UNLOADED,
    RANGE_NAME,
    RANGE_HEAP,
    RANGE_PRECOMPILED,
    RANGE_TIER,
    RANGE_MODULE,
    RANGE_METHOD_ID,
    RANGE_STRING,
    RANGE_LINE,
};
enum {
    LINE_OFFSET = 1,
    LINE_LINE,
    LINE_FILE,
    LINE_FUNCTION
};
enum {
    STATE_HORIZON = 1,
    STATE_INCOMPLETE,
    STATE_DOUBT
};
enum {
    DOUBT_FROM = 1,
    DOUBT_TO
};

#endif
