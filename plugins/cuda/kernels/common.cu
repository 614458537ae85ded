/* The module that every model uses. */
#include "blocks.cuh"
#include "experts.cuh"
#include "operand.cuh"
#include "pack.cuh"
#include "plain_operand.cuh"
#include "rows.cuh"
#include "sample.cuh"
