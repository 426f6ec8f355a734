#include "server/attach/dotnet/runtime_events.h"

/* clang-format off */
#define FIELD(type, name) {DOTNET_##type, #name, 0}
#define SINCE(version, type, name) {DOTNET_##type, #name, version}
#define INSTANCE FIELD(U16, ClrInstanceID)
#define WORKER_COUNTS FIELD(U32, ActiveWorkerThreadCount), FIELD(U32, RetiredWorkerThreadCount), INSTANCE
#define EVENT(id, name, ...) {id, #name, (const struct runtime_field[]){__VA_ARGS__, {0}}}

/* Under the names that .NET's own tools show. */
static const struct runtime_event events[] = {
    EVENT(1, GCStart, FIELD(U32, Count), FIELD(U32, Depth), FIELD(U32, Reason), FIELD(U32, Type), INSTANCE,
          SINCE(2, U64, ClientSequenceNumber)),
    EVENT(2, GCEnd, FIELD(U32, Count), FIELD(U32, Depth), INSTANCE),
    EVENT(3, GCRestartEEEnd, INSTANCE),
    EVENT(4, GCHeapStats, FIELD(U64, GenerationSize0), FIELD(U64, TotalPromotedSize0), FIELD(U64, GenerationSize1),
          FIELD(U64, TotalPromotedSize1), FIELD(U64, GenerationSize2), FIELD(U64, TotalPromotedSize2),
          FIELD(U64, GenerationSize3), FIELD(U64, TotalPromotedSize3), FIELD(U64, FinalizationPromotedSize),
          FIELD(U64, FinalizationPromotedCount), FIELD(U32, PinnedObjectCount), FIELD(U32, SinkBlockCount),
          FIELD(U32, GCHandleCount), INSTANCE, SINCE(2, U64, GenerationSize4), SINCE(2, U64, TotalPromotedSize4)),
    EVENT(5, GCCreateSegment, FIELD(POINTER, Address), FIELD(U64, Size), FIELD(U32, Type), INSTANCE),
    EVENT(6, GCFreeSegment, FIELD(POINTER, Address), INSTANCE),
    EVENT(7, GCRestartEEBegin, INSTANCE),
    EVENT(8, GCSuspendEEEnd, INSTANCE),
    EVENT(9, GCSuspendEEBegin, FIELD(U32, Reason), FIELD(U32, Count), INSTANCE),
    EVENT(10, GCAllocationTick, FIELD(U32, AllocationAmount), FIELD(U32, AllocationKind), INSTANCE,
          SINCE(2, U64, AllocationAmount64), SINCE(2, POINTER, TypeID), SINCE(2, STRING, TypeName),
          SINCE(2, U32, HeapIndex), SINCE(3, POINTER, Address), SINCE(4, U64, ObjectSize)),
    EVENT(11, GCCreateConcurrentThread, INSTANCE),
    EVENT(12, GCTerminateConcurrentThread, INSTANCE),
    EVENT(13, GCFinalizersEnd, FIELD(U32, Count), INSTANCE),
    EVENT(14, GCFinalizersBegin, INSTANCE),
    EVENT(29, FinalizeObject, FIELD(POINTER, TypeID), FIELD(POINTER, ObjectID), INSTANCE),
    EVENT(33, PinObjectAtGCTime, FIELD(POINTER, HandleID), FIELD(POINTER, ObjectID), FIELD(U64, ObjectSize),
          FIELD(STRING, TypeName), INSTANCE),
    EVENT(35, GCTriggered, FIELD(U32, Reason), INSTANCE),
    EVENT(50, ThreadPoolWorkerThreadStart, WORKER_COUNTS),
    EVENT(51, ThreadPoolWorkerThreadStop, WORKER_COUNTS),
    EVENT(54, ThreadPoolWorkerThreadAdjustmentSample, FIELD(F64, Throughput), INSTANCE),
    EVENT(55, ThreadPoolWorkerThreadAdjustmentAdjustment, FIELD(F64, AverageThroughput),
          FIELD(U32, NewWorkerThreadCount), FIELD(U32, Reason), INSTANCE),
    EVENT(56, ThreadPoolWorkerThreadAdjustmentStats, FIELD(F64, Duration), FIELD(F64, Throughput),
          FIELD(F64, ThreadWave), FIELD(F64, ThroughputWave), FIELD(F64, ThroughputErrorEstimate),
          FIELD(F64, AverageThroughputErrorEstimate), FIELD(F64, ThroughputRatio), FIELD(F64, Confidence),
          FIELD(F64, NewControlSetting), FIELD(U16, NewThreadWaveMagnitude), INSTANCE),
    EVENT(57, ThreadPoolWorkerThreadWait, WORKER_COUNTS),
    EVENT(58, YieldProcessorMeasurement, INSTANCE, FIELD(F64, NsPerYield), FIELD(F64, EstablishedNsPerYield)),
    EVENT(59, ThreadPoolMinMaxThreads, FIELD(U16, MinWorkerThreads), FIELD(U16, MaxWorkerThreads),
          FIELD(U16, MinIOCompletionThreads), FIELD(U16, MaxIOCompletionThreads), INSTANCE),
    EVENT(60, ThreadPoolWorkingThreadCount, FIELD(U32, Count), INSTANCE),
    EVENT(70, ThreadCreating, FIELD(POINTER, ID), INSTANCE),
    EVENT(71, ThreadRunning, FIELD(POINTER, ID), INSTANCE),
    EVENT(80, ExceptionThrown, FIELD(STRING, ExceptionType), FIELD(STRING, ExceptionMessage),
          FIELD(POINTER, ExceptionEIP), FIELD(U32, ExceptionHRESULT), FIELD(U16, ExceptionFlags), INSTANCE),
    EVENT(81, ContentionStart, FIELD(U8, ContentionFlags), INSTANCE, SINCE(2, POINTER, LockID),
          SINCE(2, POINTER, AssociatedObjectID), SINCE(2, U64, LockOwnerThreadID)),
    EVENT(85, ThreadCreated, FIELD(POINTER, ManagedThreadID), FIELD(POINTER, AppDomainID), FIELD(U32, Flags),
          FIELD(U32, ManagedThreadIndex), FIELD(U32, OSThreadID), INSTANCE),
    EVENT(86, ThreadTerminated, FIELD(POINTER, ManagedThreadID), FIELD(POINTER, AppDomainID), INSTANCE),
    EVENT(91, ContentionStop, FIELD(U8, ContentionFlags), INSTANCE, SINCE(1, F64, DurationNs)),
    EVENT(200, IncreaseMemoryPressure, FIELD(U64, BytesAllocated), INSTANCE),
    EVENT(201, DecreaseMemoryPressure, FIELD(U64, BytesFreed), INSTANCE),
    EVENT(202, GCMarkWithType, FIELD(U32, HeapNum), INSTANCE, FIELD(U32, Type), FIELD(U64, Bytes)),
    EVENT(250, ExceptionCatchStart, FIELD(POINTER, EntryEIP), FIELD(POINTER, MethodID), FIELD(STRING, MethodName),
          INSTANCE),
    EVENT(251, ExceptionCatchStop, {0}),
    EVENT(256, ExceptionThrownStop, {0}),
};
/* clang-format on */

const struct runtime_event *runtime_event_of(uint32_t id)
{
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i].id == id)
            return &events[i];
    return NULL;
}
