/* Finding the blocks of one file: from its index, or else by going through it. Any thread; it waits for the disk. */
#ifndef SERVER_RECORDINGS_SURVEY_H
#define SERVER_RECORDINGS_SURVEY_H

#include "server/recordings/recording.h"

struct survey {
    block_list blocks; /* in their order; the caller frees `items` */
    uint64_t file_bytes;
    bool has_end;
};

/*
 * Notes damage in the recording. With `thorough` it tests every checksum now, index or not. False if the file cannot
 * be opened, is no recording, or is of a later format.
 */
bool survey_file(struct survey *survey, struct recording *recording, struct segment *segment, bool thorough,
                 struct error *error);

#endif
