/* The module that every model uses. */
#include "blocks.cuh"
#include "rows.cuh"
#include "sample.cuh"
