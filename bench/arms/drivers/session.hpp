// One start of one arm, whatever its driver. The schedule, the census and the checks see arms only through
// this, so their tests run on scripted ones.
#pragma once

#include "bench/arms/workers/protocol/cuts.hpp"
#include "bench/core/arm.hpp"
#include "bench/core/cell.hpp"
#include "bench/system/outbox.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

using Token = std::int32_t;

/// One request for which an arm timed itself.
struct SelfTiming {
    Test test;
    double reported_seconds = 0;
    double clock_seconds = 0; // the lab's, from the request to the reply
};

struct Load {
    std::string model; // a path
    Settings settings;
    int context = 0;                                   // the most positions that any request will reach
    double timeout_seconds = 300;                      // for each reply
    std::function<void(std::string_view text)> on_log; // sees all that the arm logs, in pieces
    std::function<void(const SelfTiming&)> on_timed;
};

/// One timed piece of work.
struct Work {
    Test test;
    int position = 0;
    std::uint64_t seed = 1;
    int context = 0; // of the cell's whole test

    bool operator==(const Work&) const = default;
};

/// `work` cut to what warms up its kernels: all of a prompt, and a few decoded tokens.
Work warm_up_for(Work work);

/// What timed work showed of its logits: `sample_width` values of each row, with NaN for what is no number.
struct Sample {
    Work work;
    std::vector<float> logits;
};

struct LogitsRequest {
    std::vector<Token> prefix; // processed first, with no rows
    std::vector<Token> tokens;
    int batch = 1;
    std::optional<int> last; // write only this many rows, from the end
    int context = 0;         // 0 for the one that was loaded
    int sequences = 1;
    std::optional<Cut> cut;
};

struct LogitsShape {
    std::int64_t rows = 0;
    std::int64_t vocab = 0;
    int sequences = 1;
    std::vector<int> cuts; // the blocks after which the stream was cut
};

struct LogitsFile {
    LogitsShape shape;
    OutboxFile file;
};

/// What a start has taken so far. What a driver cannot tell is empty.
struct Usage {
    std::optional<double> load_seconds;        // only of a program that stays loaded
    std::optional<std::int64_t> peak_bytes;    // of host memory, with the files that it has mapped
    std::optional<std::int64_t> private_bytes; // now, without those
};

/// It begins to load when it is made, so two arms load side by side. Destroying it ends its processes.
/// What a driver does not override is `unsupported`. Two sessions may be used from two threads.
class Session {
public:
    virtual ~Session() = default;

    /// Waits for the model, and gives the reply's keys. Comes before every other call, and may be asked
    /// again.
    virtual Outcome<Properties> loaded() = 0;
    /// Seconds: positive and finite.
    virtual Outcome<double> time(const Work& work) = 0;

    /// Of the work that was timed since the last call, where the arm gave any.
    virtual std::vector<Sample> take_samples() { return {}; }

    virtual Outcome<std::vector<Token>> generate(std::span<const Token> prompt, int tokens);
    virtual Outcome<LogitsFile> logits(const LogitsRequest& request);
    virtual Outcome<std::vector<Token>> tokenize(std::string_view text);
    /// The arm's own counts since it was last asked.
    virtual Outcome<LaunchCounts> census();
    /// A `graph` or `replay` request of the worker protocol, and its reply, both as JSON.
    virtual Outcome<std::string> inspect(const std::string& request);

    /// The seconds of `passes` repetitions, after `warm_ups` that are dropped.
    virtual Outcome<std::vector<double>> repeat(const Work& work, int warm_ups, int passes);

    virtual Usage usage() { return {}; }

    /// For a program that cannot mark its timed work: runs it twice, and gives how many more steps the first
    /// run had, with all else equal. 0 when this work cannot be set apart so.
    virtual Outcome<std::int64_t> run_long_then_short(const Work& /*work*/,
                                                      const std::function<void()>& /*between*/) {
        return 0;
    }

    /// Lowers the timeout, once it is known how long the work should take.
    virtual void limit_wait(double /*seconds*/) {}
    /// Tells the program to end, and does not wait. The destructor then gives it a moment.
    virtual void dismiss() {}
    /// Lets the program end by itself. A failure when it does not end cleanly.
    virtual std::optional<Failure> finish() { return std::nullopt; }
};

/// For a traced pass, give it a copy of the arm with more environment. Never null: a failed start shows in
/// loaded().
using StartSession = std::function<std::unique_ptr<Session>(const Arm& arm, const Load& load)>;

/// Leaves out the lowest and the highest ids, where vocabularies keep control tokens that were hardly
/// trained.
inline std::vector<Token> random_tokens(std::uint64_t seed, int count, std::int64_t vocab) {
    const std::int64_t end = std::min<std::int64_t>(vocab, 30000);
    const std::int64_t first = std::min<std::int64_t>(end / 8, 300);
    std::mt19937_64 random(seed); // its output is fixed by the standard, unlike a distribution's
    std::vector<Token> tokens(count);
    std::ranges::generate(tokens, [&] { return static_cast<Token>(first + random() % (end - first)); });
    return tokens;
}

} // namespace fuselab::bench
