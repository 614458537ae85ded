/* The module of every kernel that multiplies no matrices. They branch on types as they run. */
#include "cache.h"
#include "experts.h"
#include "matrix.h"
#include "operand.h"
#include "sample.h"
