#include "bench/arms/workers/engine/tasks.hpp"

#include "engine/runtime/speculation.hpp"

#include <fmt/format.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define FUSELAB_HAS_NVTX
#endif

#include <algorithm>
#include <chrono>
#include <fstream>

namespace fuselab::bench {
namespace {

template <class Use>
void in_batches(std::span<const engine::Token> tokens, std::int64_t batch, Use use) {
    for (std::int64_t first = 0; first < std::ssize(tokens); first += batch) {
        use(tokens.subspan(first, std::min(batch, std::ssize(tokens) - first)));
    }
}

/// Marks the work for the census. Every evaluation ends with its device idle, so the range holds its kernels.
template <class Work>
double seconds_in_timed_range(Work work) {
#ifdef FUSELAB_HAS_NVTX
    nvtxRangePushA("fuselab:timed");
#endif
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
#ifdef FUSELAB_HAS_NVTX
    nvtxRangePop();
#endif
    return elapsed.count();
}

void reach_position(engine::Session& session, const TimedWork& work) {
    const std::int64_t missing = work.position - session.position();
    if (missing > 0) {
        session.fill(seeded_tokens(filling_seed, session.position(), missing, session.model().vocabulary));
    }
    session.rewind(work.position);
    // Where a pass started once, the next will. Its later slices need no move, and leave the checkpoint be.
    if (missing != 0) {
        session.checkpoint();
    }
}

void close_whole(std::ofstream& file, const std::filesystem::path& path) {
    file.close();
    if (!file) {
        throw Error(ErrorKind::system, fmt::format("cannot write logits to {}", path.string()));
    }
}

} // namespace

Timing time_work(engine::Session& session, const TimedWork& work) {
    const std::int64_t vocabulary = session.model().vocabulary;
    const Tokens prompt = seeded_tokens(work.seed, work.position, work.prompt, vocabulary);
    const Tokens decoded = seeded_tokens(work.seed, work.position + work.prompt, work.generate, vocabulary);
    reach_position(session, work);
    in_batches(prompt, work.batch, [&](auto batch) { session.prepare(std::ssize(batch)); });
    session.prepare(decoded.empty() ? 0 : 1);
    session.take_launches();

    std::vector<float> sample;
    sample.reserve((decoded.size() + 1) * sample_width);
    const double seconds = seconds_in_timed_range([&] {
        std::span<const float> last;
        in_batches(prompt, work.batch, [&](auto batch) { last = session.prefill(batch); });
        if (!last.empty()) {
            add_sample(sample, last);
        }
        for (const engine::Token token : decoded) {
            add_sample(sample, session.decode(token));
        }
    });
    return {seconds, session.take_launches(), std::move(sample)};
}

Tokens generate_greedily(engine::Session& session, const Tokens& prompt, std::int64_t count) {
    session.rewind(0);
    Tokens generated;
    while (std::ssize(generated) < count) {
        const auto logits = generated.empty() ? session.prefill(prompt) : session.decode(generated.back());
        generated.push_back(static_cast<engine::Token>(std::ranges::max_element(logits) - logits.begin()));
    }
    return generated;
}

Generation generate_with_drafts(engine::Session& session, const Tokens& prompt, std::int64_t count,
                                const MtpSpeculation& mtp) {
    Generation generation{generate_greedily(session, prompt, std::min<std::int64_t>(count, 1))};
    Tokens& tokens = generation.tokens;
    session.prepare_drafts();
    session.take_launches();
    generation.timing.seconds = seconds_in_timed_range([&] {
        while (std::ssize(tokens) < count) {
            const std::int64_t depth = std::min<std::int64_t>(mtp.depth, count - std::ssize(tokens) - 1);
            generation.drafted += depth;
            engine::ForcedDrafts forced;
            if (mtp.forced_percent) {
                forced.accepted = generation.drafted * *mtp.forced_percent / 100 - generation.accepted;
            }
            const Tokens more = engine::speculate(session, tokens.back(), depth, forced);
            generation.accepted += std::ssize(more) - 1;
            tokens.insert(tokens.end(), more.begin(), more.end());
        }
    });
    generation.timing.launches = session.take_launches();
    return generation;
}

void write_logits(engine::Session& session, const LogitsWork& work) {
    session.rewind(0);
    if (!work.prefix.empty()) {
        session.fill(work.prefix);
    }
    std::ofstream file(work.file, std::ios::binary);
    std::int64_t to_skip = (std::ssize(work.tokens) - work.rows) * session.model().vocabulary;
    const auto write = [&](std::span<const float> rows) {
        const std::int64_t skipped = std::min(to_skip, std::ssize(rows));
        to_skip -= skipped;
        rows = rows.subspan(skipped);
        file.write(reinterpret_cast<const char*>(rows.data()),
                   static_cast<std::streamsize>(rows.size_bytes()));
    };
    in_batches(work.tokens, work.batch, [&](auto batch) {
        const std::int64_t before_last = (std::ssize(batch) - 1) * session.model().vocabulary;
        if (to_skip >= before_last) { // as a prompt is timed
            to_skip -= before_last;
            write(session.prefill(batch));
        } else {
            session.prefill(batch, write);
        }
    });
    close_whole(file, work.file);
}

CutRecord write_cuts(engine::Session& session, const LogitsWork& work, Cut cut) {
    const engine::Cuts cuts{cuts_after(cut, 0), cuts_after(cut, 1)};
    const std::int64_t width = session.model().sizes.width;
    const std::int64_t vocabulary = session.model().vocabulary;
    const std::int64_t first_wanted = std::ssize(work.tokens) - work.rows;
    CutRecord record(std::ssize(work.tokens));
    session.rewind(0);
    in_batches(work.prefix, session.micro_batch(), [&](auto batch) {
        record.begin(batch, std::nullopt);
        session.evaluate_in_pieces(batch, engine::Logits::none, cuts, record.replacement(width));
    });
    std::int64_t end = 0;
    in_batches(work.tokens, std::min(work.batch, session.micro_batch()), [&](auto batch) {
        record.begin(batch, end);
        end += std::ssize(batch);
        const engine::Logits wanted = end - first_wanted > 1 ? engine::Logits::all : engine::Logits::last;
        const engine::Results results =
            session.evaluate_in_pieces(batch, wanted, cuts, record.replacement(width));
        for (const auto& [block, rows] : results.cuts) {
            record.add_stream(block, rows, width);
        }
        for (std::int64_t token = std::max(first_wanted, end - std::ssize(batch)); token < end; ++token) {
            record.add_logits(token, results.logits.last((end - token) * vocabulary).first(vocabulary));
        }
    });
    std::ofstream file(work.file, std::ios::binary);
    record.write(file);
    close_whole(file, work.file);
    return record;
}

} // namespace fuselab::bench
