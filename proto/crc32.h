/* The CRC-32 of zlib and gzip, for files that the agent writes or reads with libc alone. Any thread. */
#ifndef PROTO_CRC32_H
#define PROTO_CRC32_H

#include "proto/basics.h"

static inline uint32_t crc32_of(const void *bytes, size_t size)
{
    /* Making the table takes two microseconds, and saves sharing it between threads. */
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
    }
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ ((const uint8_t *)bytes)[i]) & 0xFF] ^ crc >> 8;
    return ~crc;
}

#endif
