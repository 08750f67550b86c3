// A real Google Benchmark program whose times are scripted: each is its argument in microseconds, times
// $SCALE.
#include <benchmark/benchmark.h>

#include <cstdlib>

int main(int argc, char** argv) {
    const char* scale = std::getenv("SCALE");
    const auto scripted = [factor =
                               scale != nullptr ? std::strtod(scale, nullptr) : 1](benchmark::State& state) {
        while (state.KeepRunning()) {
            state.SetIterationTime(static_cast<double>(state.range(0)) * factor * 1e-6);
        }
    };
    benchmark::RegisterBenchmark("norm<f32, (a+b)*>", scripted)
        ->Arg(10)
        ->Arg(100)
        ->UseManualTime()
        ->Iterations(3);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
