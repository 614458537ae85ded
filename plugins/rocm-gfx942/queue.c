/* The stream, events and graphs of gpu.h. */
#include "gpu.h"

tenon_status gpu_open(gpu_context *gpu, uint32_t index, tenon_error *error)
{
    hipDeviceProp_t properties;
    gpu->index = (int)index;
    TENON_TRY(hip_open(error));
    TENON_TRY(gpu_enter(gpu, error));
    HIP_TRY(hipGetDeviceProperties(&properties, gpu->index), "describe the GPU");
    gpu->processor_count = (uint32_t)properties.multiProcessorCount;
    return HIP_STATUS(hipStreamCreateWithFlags(&gpu->stream, hipStreamNonBlocking),
                      "create a stream");
}

/* HIP may destroy a stream with its commands still in flight. */
void gpu_close(gpu_context *gpu)
{
    if (!gpu->stream)
        return;
    (void)gpu_settle(gpu);
    (void)hip.hipStreamDestroy(gpu->stream);
}

tenon_status gpu_enter(const gpu_context *gpu, tenon_error *error)
{
    return HIP_STATUS(hipSetDevice(gpu->index), "select the GPU");
}

tenon_status gpu_finish(const gpu_context *gpu, tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    return HIP_STATUS(hipStreamSynchronize(gpu->stream), "finish the queued work");
}

bool gpu_settle(const gpu_context *gpu)
{
    return hip.hipSetDevice(gpu->index) == hipSuccess &&
           hip.hipStreamSynchronize(gpu->stream) == hipSuccess;
}

tenon_status gpu_event_create(gpu_event *event, tenon_error *error)
{
    return HIP_STATUS(hipEventCreateWithFlags(event, hipEventDisableTiming), "create an event");
}

void gpu_event_destroy(gpu_event event)
{
    if (event)
        (void)hip.hipEventDestroy(event);
}

/* Unlike CUDA, HIP leaves it undefined to record an event again before it has been reached. */
tenon_status gpu_event_record(const gpu_context *gpu, gpu_event event, tenon_error *error)
{
    TENON_TRY(gpu_event_wait(event, error));
    return HIP_STATUS(hipEventRecord(event, gpu->stream), "record an event");
}

tenon_status gpu_event_poll(gpu_event event, bool *is_reached, tenon_error *error)
{
    const hipError_t result = hip.hipEventQuery(event);
    *is_reached = result == hipSuccess;
    return result == hipErrorNotReady ? TENON_OK
                                      : hip_check(result, "finish the queued work", error);
}

tenon_status gpu_event_wait(gpu_event event, tenon_error *error)
{
    return HIP_STATUS(hipEventSynchronize(event), "finish the queued work");
}

/* Other threads of an embedding program stay free to use HIP meanwhile. */
tenon_status gpu_capture_begin(const gpu_context *gpu, tenon_error *error)
{
    return HIP_STATUS(hipStreamBeginCapture(gpu->stream, hipStreamCaptureModeThreadLocal),
                      "begin a graph");
}

tenon_status gpu_capture_end(const gpu_context *gpu, tenon_graph **graph, tenon_error *error)
{
    hipGraph_t recording = NULL;
    HIP_TRY(hipStreamEndCapture(gpu->stream, &recording), "end a graph");
    hipGraphExec_t instance = NULL;
    const tenon_status status =
        HIP_STATUS(hipGraphInstantiate(&instance, recording, NULL, NULL, 0), "build a graph");
    (void)hip.hipGraphDestroy(recording);
    *graph = (tenon_graph *)instance;
    return status;
}

tenon_status gpu_graph_launch(const gpu_context *gpu, tenon_graph *graph, tenon_error *error)
{
    return HIP_STATUS(hipGraphLaunch((hipGraphExec_t)graph, gpu->stream), "replay a graph");
}

/* HIP does not promise that a launch outlives its graph, as CUDA does. */
void gpu_graph_destroy(const gpu_context *gpu, tenon_graph *graph)
{
    if (gpu_settle(gpu))
        (void)hip.hipGraphExecDestroy((hipGraphExec_t)graph);
}
