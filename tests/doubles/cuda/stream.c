/* Streams and events. */
#include "cuda.h"

CUstream capturing;

static CUresult create_stream(CUstream *handle, unsigned flags)
{
    REQUIRE_CONTEXT();
    REQUIRE_POINTER(handle);
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    struct object *stream = create(STREAM, 0, 0);
    stream->blocking = flags != CU_STREAM_NON_BLOCKING;
    *handle = stream->handle;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    ENTER_DRIVER();
    return create_stream(handle, flags);
}

EXPORT CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    (void)priority;
    ENTER_DRIVER();
    return create_stream(handle, flags);
}

EXPORT CUresult cuStreamDestroy_v2(CUstream handle)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(stream, STREAM, handle);
    destroy(stream);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(context);
    REQUIRE_LANE(lane, stream);
    *context = lane.context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamQuery(CUstream stream)
{
    ENTER_DRIVER();
    REQUIRE_LANE(lane, stream);
    return lane_is_busy(&lane) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

EXPORT CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER_DRIVER();
    REQUIRE_LANE(lane, stream);
    return drain(lane);
}

EXPORT CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_LANE(lane, stream);
    REQUIRE_OBJECT(event, EVENT, handle);
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    submit((struct work){.action = WAIT, .lane = lane, .awaited = event->capture});
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_POINTER(handle);
    REQUIRE(flags <= 7, CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    *handle = create(EVENT, 0, 0)->handle;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventDestroy_v2(CUevent handle)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(event, EVENT, handle);
    destroy(event);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventRecord(CUevent handle, CUstream stream)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_LANE(lane, stream);
    REQUIRE_OBJECT(event, EVENT, handle);
    REQUIRE(event->context == lane.context, CUDA_ERROR_INVALID_HANDLE,
            "the event and the stream belong to different contexts");
    event->capture = submit((struct work){.action = RECORD, .lane = lane});
    event->stuck = next_event_sticks(&knobs.stuck_event, knobs.stuck);
    return CUDA_SUCCESS;
}

/* Gives a ticket that is finished after all work that `context` has now. It holds up no stream. */
static uint64_t record_context(CUcontext context)
{
    struct lane of_no_stream = {.stream = UINT64_MAX, .context = context};
    return submit((struct work){.action = RECORD_CONTEXT, .lane = of_no_stream});
}

EXPORT CUresult cuCtxRecordEvent(CUcontext context, CUevent handle)
{
    ENTER_DRIVER();
    if (knobs.old_driver)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE_OBJECT(event, EVENT, handle);
    REQUIRE(event->context == context, CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context");
    event->capture = record_context(context);
    event->stuck = next_event_sticks(&knobs.stuck_event, knobs.stuck);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventQuery(CUevent handle)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(event, EVENT, handle);
    REQUIRE(!capturing || capture_mode == CAPTURE_RELAXED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "this spoils the application's capture");
    return event->stuck || is_queued(event->capture) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* Takes a copy of the event, which may be recorded again or destroyed during the wait. */
static bool is_unfinished(const void *copy)
{
    const struct object *event = copy;
    return event->stuck || is_queued(event->capture);
}

EXPORT CUresult cuEventSynchronize(CUevent handle)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(event, EVENT, handle);
    struct object copy = *event;
    return wait_while(is_unfinished, &copy);
}

EXPORT CUresult cuCtxSynchronize(void)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    struct object marker = {.capture = record_context(current_context()->context)};
    return wait_while(is_unfinished, &marker);
}
