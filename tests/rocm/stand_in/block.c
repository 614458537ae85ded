#include "block.h"

#include <ucontext.h>

/* The odd size keeps the stacks' tops out of each other's cache sets. */
enum {
    STACK_BYTES = (32 << 10) + 448
};

typedef struct fiber {
    void *resume[5]; /* the compiler's own jumps, since swapcontext makes a system call */
    void (*waits_for)(void);
} fiber;

struct thread_place running;

static fiber scheduler, fibers[STAND_IN_MAX_THREADS];
static uint32_t fibers_started;
static const host_kernel *current_kernel;
static const void *current_params;

__attribute__((noinline)) static void resume(fiber *next)
{
    __builtin_longjmp(next->resume, 1);
}

__attribute__((noinline)) static void hand_over(fiber *from, fiber *to)
{
    if (!__builtin_setjmp(from->resume))
        resume(to);
}

void wave_meet(void (*together)(void))
{
    fiber *self = &fibers[running.thread++];
    self->waits_for = together;
    hand_over(self, running.thread % STAND_IN_LANES ? self + 1 : &scheduler);
}

void block_meet(void)
{
    wave_meet(block_meet);
}

static void live(void)
{
    hand_over(&fibers[fibers_started++], &scheduler);
    for (;;) {
        current_kernel->run(current_params);
        wave_meet(NULL);
    }
}

__attribute__((noinline)) static void start_fiber(void)
{
    static _Alignas(64) char stacks[STAND_IN_MAX_THREADS][STACK_BYTES];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[fibers_started], .ss_size = STACK_BYTES};
    makecontext(&context, live, 0);
    if (!__builtin_setjmp(scheduler.resume))
        setcontext(&context);
}

/* Up to a barrier or the end. */
static bool run_wave(uint32_t wave)
{
    fiber *lanes = &fibers[(size_t)wave * STAND_IN_LANES];
    for (;;) {
        running.thread = wave * STAND_IN_LANES;
        hand_over(&scheduler, lanes);
        for (uint32_t lane = 1; lane < STAND_IN_LANES; lane++)
            if (lanes[lane].waits_for != lanes->waits_for)
                return false;
        if (!lanes->waits_for || lanes->waits_for == block_meet)
            return true;
        lanes->waits_for();
    }
}

/* Every other block runs its waves backwards. */
static bool run_block(void)
{
    const uint32_t waves = running.grid.threads / STAND_IN_LANES;
    const bool backwards = ++running.blocks_begun % 2;
    for (uint32_t unfinished = (1U << waves) - 1; unfinished;) {
        for (uint32_t i = 0; i < waves; i++) {
            const uint32_t wave = backwards ? waves - 1 - i : i;
            if (!(unfinished >> wave & 1))
                continue;
            if (!run_wave(wave))
                return false;
            if (!fibers[(size_t)wave * STAND_IN_LANES].waits_for)
                unfinished &= ~(1U << wave);
        }
    }
    return true;
}

bool grid_run(const host_kernel *kernel, const void *params, grid_shape grid)
{
    while (fibers_started < grid.threads)
        start_fiber();
    current_kernel = kernel;
    current_params = params;
    running.grid = grid;
    for (running.block_y = 0; running.block_y < grid.blocks_y; running.block_y++)
        for (running.block_x = 0; running.block_x < grid.blocks_x; running.block_x++)
            if (!run_block())
                return false;
    return true;
}
