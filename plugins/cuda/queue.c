/* The events and graphs of gpu.h. */
#include "gpu.h"

tenon_status gpu_event_create(gpu_event *event, tenon_error *error)
{
    return driver_check(driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING), "create an event",
                        error);
}

void gpu_event_destroy(gpu_event event)
{
    if (event)
        driver.cuEventDestroy(event);
}

tenon_status gpu_event_record(const gpu_context *gpu, gpu_event event, tenon_error *error)
{
    return driver_check(driver.cuEventRecord(event, gpu->stream), "record an event", error);
}

tenon_status gpu_event_poll(gpu_event event, bool *is_reached, tenon_error *error)
{
    const CUresult result = driver.cuEventQuery(event);
    *is_reached = result != CUDA_ERROR_NOT_READY;
    return *is_reached ? driver_check(result, "finish the queued work", error) : TENON_OK;
}

tenon_status gpu_event_wait(gpu_event event, tenon_error *error)
{
    return driver_check(driver.cuEventSynchronize(event), "finish an upload", error);
}

tenon_status gpu_capture_begin(const gpu_context *gpu, tenon_error *error)
{
    return driver_check(
        driver.cuStreamBeginCapture(gpu->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        "begin a graph", error);
}

tenon_status gpu_capture_end(const gpu_context *gpu, tenon_graph **graph, tenon_error *error)
{
    CUgraph recorded = NULL;
    CUgraphExec executable = NULL;
    DRIVER_TRY(cuStreamEndCapture(gpu->stream, &recorded), "end a graph");
    const CUresult result = driver.cuGraphInstantiateWithFlags(&executable, recorded, 0);
    driver.cuGraphDestroy(recorded);
    *graph = (tenon_graph *)executable;
    return driver_check(result, "build a graph", error);
}

tenon_status gpu_graph_launch(const gpu_context *gpu, tenon_graph *graph, tenon_error *error)
{
    return driver_check(driver.cuGraphLaunch((CUgraphExec)graph, gpu->stream), "replay a graph",
                        error);
}

void gpu_graph_destroy(const gpu_context *gpu, tenon_graph *graph)
{
    tenon_error ignored;
    if (gpu_enter(gpu, &ignored) == TENON_OK)
        driver.cuGraphExecDestroy((CUgraphExec)graph);
}
