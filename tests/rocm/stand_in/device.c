/* The device's description, which STAND_IN_* variables can change. */
#include "stand_in.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local int chosen_device;

int turn_begin(void)
{
    return pthread_mutex_lock(&lock);
}

void turn_end(const int *turn)
{
    (void)turn;
    pthread_mutex_unlock(&lock);
}

int current_device(void)
{
    return chosen_device;
}

hipError_t refuse(hipError_t result, const char *why)
{
    fprintf(stderr, "stand-in HIP: %s\n", why);
    return result;
}

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

const char *hipGetErrorString(hipError_t hipError)
{
    return hipError == hipErrorOutOfMemory ? "out of memory" : "refused by the stand-in";
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion)
{
    *runtimeVersion = (int)setting("STAND_IN_VERSION", 60342134);
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = (int)setting("STAND_IN_GPUS", 1);
    return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipSetDevice(int deviceId)
{
    if (deviceId >= setting("STAND_IN_GPUS", 1) || deviceId >= MAX_DEVICES)
        return hipErrorInvalidDevice;
    chosen_device = deviceId;
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId)
{
    const char *architecture = getenv("STAND_IN_ARCHITECTURE");
    *prop = (hipDeviceProp_t){
        .name = "Stand-in for an MI300X",
        .totalGlobalMem = DEVICE_BYTES,
        .multiProcessorCount = (int)setting("STAND_IN_COMPUTE_UNITS", 304),
    };
    snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s:sramecc+:xnack-",
             architecture ? architecture : "gfx942");
    return deviceId < setting("STAND_IN_GPUS", 1) ? hipSuccess : hipErrorInvalidDevice;
}
