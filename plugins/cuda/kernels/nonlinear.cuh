#pragma once

#include "numbers.cuh"

DEVICE float sigmoid(float x)
{
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + fast_exp2(x * -LOG2_E)));
    return result;
}

DEVICE float gated(float gate, float up)
{
    return gate * sigmoid(gate) * up;
}

DEVICE float ungated(tenon_nonlinearity kind, float x)
{
    if (kind == TENON_NONLINEARITY_RELU)
        return x < 0 ? 0 : x;
    if (kind == TENON_NONLINEARITY_GELU)
        return 0.5f * x * erfcf(-0.70710678f * x);
    return x *
           sigmoid(1.59576912f * (x + 0.044715f * x * x * x)); /* (1 + tanh u) / 2 = sigmoid 2u */
}
