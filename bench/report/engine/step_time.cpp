#include "bench/report/engine/step_time.hpp"

#include <fmt/format.h>

namespace fuselab::bench {

Answer step_time_answer(const engine::StepTime& step) {
    double kernel_seconds = 0;
    for (const engine::KernelCost& cost : step.kernels) {
        kernel_seconds += cost.seconds;
    }
    Table table{{{"kernel"},
                 {"work"},
                 {"launches", Align::right},
                 {"µs each", Align::right},
                 {"share", Align::right},
                 {"GB/s", Align::right}}};
    Json kernels = Json::array();
    for (const engine::KernelCost& cost : step.kernels) {
        table.rows.push_back(
            {{cost.kernel, Tone::code},
             {cost.work, Tone::faint},
             std::to_string(cost.launches),
             fmt::format("{:.2f}", 1e6 * cost.seconds / static_cast<double>(cost.launches)),
             fmt::format("{:.1f}%", 100 * cost.seconds / kernel_seconds),
             cost.bytes_per_second ? fmt::format("{:.0f}", 1e-9 * *cost.bytes_per_second) : ""});
        kernels.push_back({{"name", cost.kernel},
                           {"work", cost.work},
                           {"launches", cost.launches},
                           {"seconds", cost.seconds},
                           {"bytes_per_second", or_null(cost.bytes_per_second)}});
    }
    const Heading heading{"Time",
                          fmt::format("{:.1f} µs a step; its kernels, when timed, add up to {:.1f} µs",
                                      1e6 * step.seconds, 1e6 * kernel_seconds)};
    return {{heading, table},
            {{"seconds", step.seconds}, {"kernel_seconds", kernel_seconds}, {"kernels", kernels}}};
}

} // namespace fuselab::bench
