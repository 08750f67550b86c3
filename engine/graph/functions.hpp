// The one definition of each elementwise function, for host and device code alike. Fused and unfused kernels
// agree bit for bit because both call it, in code compiled without FMA contraction.
#pragma once

#include "engine/graph/ops.hpp"

#include <cmath>

#ifdef __CUDACC__
#define FUSELAB_HOST_DEVICE __host__ __device__
#else
#define FUSELAB_HOST_DEVICE
#endif

namespace fuselab::engine {

FUSELAB_HOST_DEVICE inline float silu(float x) {
    return x / (1.0F + expf(-x));
}

FUSELAB_HOST_DEVICE inline float sigmoid(float x) {
    return 1.0F / (1.0F + expf(-x));
}

/// The tanh form.
FUSELAB_HOST_DEVICE inline float gelu(float x) {
    constexpr float sqrt_2_over_pi = 0.7978845608F;
    return 0.5F * x * (1.0F + tanhf(sqrt_2_over_pi * x * (1.0F + 0.044715F * x * x)));
}

FUSELAB_HOST_DEVICE inline float softplus(float x) {
    return x > 20.0F ? x : logf(1.0F + expf(x));
}

/// `a` is the operand's value for add and mul, and otherwise `a` and `b` are the step's constants.
FUSELAB_HOST_DEVICE inline float apply(Function function, float x, float a, float b) {
    switch (function) {
    case Function::add:
        return x + a;
    case Function::mul:
        return x * a;
    case Function::silu:
        return silu(x);
    case Function::gelu:
        return gelu(x);
    case Function::softplus:
        return softplus(x);
    case Function::sqr:
        return x * x;
    case Function::scale:
        return x * a + b;
    case Function::clamp:
        return x < a ? a : (x > b ? b : x);
    case Function::sigmoid:
        return sigmoid(x);
    }
    return x;
}

} // namespace fuselab::engine
