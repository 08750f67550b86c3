#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/drivers/llama_bench_flags.hpp"
#include "bench/import/results.hpp"
#include "bench/system/files.hpp"
#include "bench/system/sandbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace fuselab::bench {
namespace {

/// Asked once a program, since a GPU build takes a second to answer.
std::string help_of(const Arm& arm) {
    static std::mutex mutex;
    static std::map<std::string, std::string> known;
    const std::scoped_lock lock(mutex);
    std::string& help = known[arm.command.front()];
    if (help.empty()) {
        Arm plain = arm;
        plain.command.resize(1);
        constexpr double patience_seconds = 120;
        help = capture(command_of(plain, {"--help"}),
                       {.deadline = deadline_in(patience_seconds), .errors = ErrorStream::with_output})
                   .output;
    }
    return help;
}

std::vector<std::string> test_flags(const Test& test) {
    if (test.prompt > 0 && test.generate > 0) {
        return {"-p", "0", "-n", "0", "-pg", fmt::format("{},{}", test.prompt, test.generate)};
    }
    return {"-p", std::to_string(test.prompt), "-n", std::to_string(test.generate)};
}

class LlamaBenchSession final : public Session {
public:
    LlamaBenchSession(Arm arm, Load load)
        : arm_(std::move(arm)), load_(std::move(load)), help_(help_of(arm_)) {
        if (load_.model.find(',') != std::string::npos) { // llama-bench would split the path there
            const auto link = link_folder_.emplace().path() / "model.gguf";
            std::filesystem::create_symlink(std::filesystem::absolute(load_.model), link);
            load_.model = link;
            arm_.environment = with_readable(arm_.environment, link.parent_path());
        }
    }

    /// The devices are known once it has run.
    Outcome<Properties> loaded() override {
        if (help_.find("--model") == std::string::npos) {
            return crash("its llama-bench does not start", help_);
        }
        return seen_;
    }

    Outcome<double> time(const Work& work) override {
        const Outcome<std::vector<double>> times = repeat(work, 0, 1);
        if (!times) {
            return times.failure();
        }
        return times->front();
    }

    Outcome<std::vector<double>> repeat(const Work& work, int warm_ups, int passes) override {
        Outcome<std::vector<std::string>> words = llama_bench_flags(load_.settings, help_);
        if (!words) {
            return words.failure();
        }
        const int dropped =
            std::min(warm_ups, 1); // it has a warm-up of its own, which is one too few on CUDA
        const char* format = help_.find("jsonl") != std::string::npos ? "jsonl" : "json";
        std::ranges::copy(test_flags(work.test), std::back_inserter(*words));
        words->insert(words->end(),
                      {"-m", load_.model, "-r", std::to_string(dropped + passes), "-o", format, "-v"});

        const Outcome<Captured> result = run_to_end(arm_, *words, load_);
        if (!result) {
            return result.failure();
        }
        peak_bytes_ = std::max(peak_bytes_, result->exit.peak_bytes);
        try {
            const imported::SpeedRow row = only_row(*result, work.test, dropped + passes);
            note_devices(row, result->errors);
            return std::vector(row.sample_seconds.begin() + dropped, row.sample_seconds.end());
        } catch (const Error& error) {
            return crash(error.what(), result->errors);
        }
    }

    Usage usage() override { return {.peak_bytes = peak_bytes_}; }

    /// Decoding runs for twice as many tokens. A prompt is repeated instead, which only at depth 0 adds
    /// nothing else.
    Outcome<std::int64_t> run_long_then_short(const Work& work,
                                              const std::function<void()>& between) override {
        const bool only_decodes = work.test.prompt == 0;
        if (!only_decodes && work.position > 0) {
            return 0;
        }
        Work doubled = work;
        doubled.test.generate *= only_decodes ? 2 : 1;
        const Outcome<std::vector<double>> longer = repeat(doubled, 0, only_decodes ? 1 : 2);
        between();
        const Outcome<std::vector<double>> shorter = longer ? repeat(work, 0, 1) : longer;
        if (!shorter) {
            return shorter.failure();
        }
        return only_decodes ? work.test.generate : 1;
    }

private:
    static imported::SpeedRow only_row(const Captured& result, const Test& test, std::size_t samples) {
        const std::vector<imported::SpeedRow> rows = imported::read_results(result.output).speeds;
        if (rows.size() != 1) {
            throw Error(ErrorKind::system,
                        fmt::format("its llama-bench ran {} tests in place of one", rows.size()),
                        "give it no flag that fuselab has itself, and no list of values");
        }
        const imported::SpeedRow& row = rows.front();
        if (row.work.prompt != test.prompt || row.work.generate != test.generate ||
            row.sample_seconds.size() != samples || std::ranges::min(row.sample_seconds) <= 0) {
            throw Error(ErrorKind::system,
                        fmt::format("its llama-bench did not time {} as asked", test.name()));
        }
        return row;
    }

    /// Its output repeats what was asked for. Only the log says what happened.
    void note_devices(const imported::SpeedRow& row, std::string_view log) {
        const std::string devices = devices_in_llama_log(log);
        if (!devices.empty()) {
            seen_[reported::devices.key] = devices;
        }
        if (devices != "CPU" && !row.gpu.empty()) {
            seen_[reported::gpu.key] = first_gpu_in(row.gpu);
        }
    }

    Arm arm_;
    Load load_;
    std::string help_;
    std::optional<ScratchFolder> link_folder_;
    Properties seen_;
    std::optional<std::int64_t> peak_bytes_;
};

} // namespace

std::unique_ptr<Session> start_llama_bench(const Arm& arm, const Load& load) {
    return std::make_unique<LlamaBenchSession>(arm, load);
}

} // namespace fuselab::bench
