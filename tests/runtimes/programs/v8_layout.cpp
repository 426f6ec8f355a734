// Compiles only if the Node adapter's declarations of V8 match the headers of a Node.
#include <cstddef>
#include <type_traits>

#include <v8.h>

#define v8 v8_function_table
#include "../../../contrib/node/v8.h"
#undef v8

using Event = v8::JitCodeEvent;

#define SAME_MEMBER(ours, theirs)                                             \
    static_assert(offsetof(v8_code_event, ours) == offsetof(Event, theirs) && \
                  sizeof(v8_code_event::ours) == sizeof(Event::theirs))
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int>(ours) == static_cast<int>(theirs))

SAME_MEMBER(type, type);
SAME_MEMBER(code_type, code_type);
SAME_MEMBER(start, code_start);
SAME_MEMBER(size, code_len);
SAME_MEMBER(script, script);
SAME_MEMBER(user_data, user_data);
SAME_MEMBER(name.bytes, name.str);
SAME_MEMBER(name.length, name.len);
SAME_MEMBER(position.code_offset, line_info.offset);
SAME_MEMBER(position.source_offset, line_info.pos);
SAME_MEMBER(new_start, new_code_start);
SAME_MEMBER(isolate, isolate);

SAME_VALUE(V8_CODE_ADDED, Event::CODE_ADDED);
SAME_VALUE(V8_CODE_MOVED, Event::CODE_MOVED);
SAME_VALUE(V8_POSITION_ADDED, Event::CODE_ADD_LINE_POS_INFO);
SAME_VALUE(V8_POSITIONS_STARTED, Event::CODE_START_LINE_INFO_RECORDING);
SAME_VALUE(V8_POSITIONS_ENDED, Event::CODE_END_LINE_INFO_RECORDING);
SAME_VALUE(V8_BYTECODE, Event::BYTE_CODE);
SAME_VALUE(V8_MACHINE_CODE, Event::JIT_CODE);
SAME_VALUE(V8_WASM_CODE, Event::WASM_CODE);
SAME_VALUE(V8_REPORT_EXISTING_CODE, v8::kJitCodeEventEnumExisting);
SAME_VALUE(V8_GC_SCAVENGE, v8::kGCTypeScavenge);
SAME_VALUE(V8_GC_MARK_COMPACT, v8::kGCTypeMarkSweepCompact);

static_assert(sizeof(v8_heap_statistics) >= sizeof(v8::HeapStatistics));
static_assert(std::is_same_v<decltype(std::declval<v8::UnboundScript>().GetLineNumber(0)), int>);
