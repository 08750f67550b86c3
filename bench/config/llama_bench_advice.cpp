#include "bench/config/llama_bench_advice.hpp"

#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {

std::optional<std::string> llama_bench_advice(std::string_view flag) {
    struct Advice {
        std::string_view flags, text; // {} stands for the flag
    };
    constexpr auto all = std::to_array<Advice>({
        {"-r --repetitions",
         "leave it out: rounds go on until the verdict is plain, and --max-blocks N bounds them"},
        {"-o --output -oe --output-err", "use --format text, json or markdown; `fuselab export` writes CSV"},
        {"--no-warmup", "leave it out: both arms are always warmed up alike"},
        {"--delay", "leave it out: a run waits for a hot or busy GPU, as long as --wait allows"},
        {"-v --verbose --progress", "leave it out: progress is always shown, and --count-log reads the log"},
        {"--list-devices", "`fuselab doctor` lists them"},
        {"-hf -hfr --hf-repo -hff --hf-file -hft --hf-token --offline",
         "download the file, and give it to -m"},
        {"-lm --load-mode", "use --mmap on or off, or pass another mode on with --args='{} VALUE'"},
        {"--numa --prio -C --cpu-mask --cpu-strict --poll -dio --direct-io -embd --embeddings -nopo "
         "--no-op-offload "
         "--no-host -fitt --fit-target -fitc --fit-ctx -rpc --rpc -dt --defrag-thold -mmq --mul-mat-q",
         "pass it on with --args='{} VALUE'"},
    });
    for (const Advice& advice : all) {
        if (std::ranges::count(split(advice.flags, " "), flag) > 0) {
            return fmt::format(fmt::runtime(advice.text), flag);
        }
    }
    return std::nullopt;
}

} // namespace fuselab::bench
