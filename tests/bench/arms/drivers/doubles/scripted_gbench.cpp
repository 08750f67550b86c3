// A real Google Benchmark program whose times are scripted: each is its argument in microseconds, times
// $SCALE. With $TALLY it has one more, which appends the iterations of each call to that file.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <fstream>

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
    if (const char* tally = std::getenv("TALLY")) {
        benchmark::RegisterBenchmark("tallied", [tally](benchmark::State& state) {
            while (state.KeepRunning()) {
                state.SetIterationTime(1e-4);
            }
            std::ofstream(tally, std::ios::app) << state.iterations() << '\n';
        })->UseManualTime();
    }
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
