// Replays a graph of three kernels: twice, then ten times inside the NVTX range "work". Exits 77 with no GPU.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

namespace {

template <bool Fused>
__global__ void step() {}

void replay(cudaGraphExec_t graph, cudaStream_t stream, int times) {
    for (int i = 0; i < times; ++i) {
        cudaGraphLaunch(graph, stream);
    }
    cudaStreamSynchronize(stream);
}

} // namespace

int main() {
    cudaStream_t stream = nullptr;
    if (cudaStreamCreate(&stream) != cudaSuccess) {
        return 77;
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step<true><<<1, 1, 0, stream>>>();
    step<true><<<1, 1, 0, stream>>>();
    step<false><<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);

    replay(executable, stream, 2);
    nvtxRangePushA("work");
    replay(executable, stream, 10);
    nvtxRangePop();
    return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
