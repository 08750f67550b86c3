#include "bench/store/transfer.hpp"

#include "bench/store/run_claim.hpp"
#include "bench/store/schema.hpp"

#include <algorithm>
#include <span>

namespace fuselab::bench {
namespace {

bool has_blocks_of(const Run& run, const Run& other) {
    return std::ranges::equal(run.cells, other.cells, [](const Cell& ours, const Cell& theirs) {
        return std::ranges::mismatch(ours.blocks, theirs.blocks).in2 == theirs.blocks.end();
    });
}

Merged compare(const Run& known, const Run& offered) {
    const bool has_news = !has_blocks_of(known, offered);
    if (!has_blocks_of(offered, known)) {
        return has_news ? Merged::diverged : Merged::present;
    }
    return has_news || offered.seconds > known.seconds ? Merged::updated : Merged::present;
}

struct Offer {
    std::int64_t id = 0;
    std::string uid;
    std::int64_t steps = 0; // that it takes to load
};

/// It loads each run, which throws for one that is damaged.
std::vector<Offer> offers_of(Store& source, const std::set<std::int64_t>& only) {
    std::vector<Offer> offers;
    source.database().for_each("SELECT id, uid FROM runs ORDER BY id", {},
                               [&](Row& row) { offers.push_back({row.integer(), row.text()}); });
    std::erase_if(offers, [&](const Offer& offer) { return !only.empty() && !only.contains(offer.id); });
    for (Offer& offer : offers) {
        const std::int64_t steps_before = source.database().steps();
        static_cast<void>(source.load(offer.id));
        offer.steps = source.database().steps() - steps_before;
    }
    return offers;
}

/// The claim must last until the transaction ends.
MergedRun merge_run(Store& target, Run run, const std::string& uid, std::vector<RunClaim>& claims) {
    Database& database = target.database();
    const std::int64_t source_id = std::exchange(run.id, 0);
    const std::optional<std::int64_t> known = database.integer("SELECT id FROM runs WHERE uid = ?", {uid});
    if (!known) {
        target.save(run);
        database.execute("UPDATE runs SET uid = ? WHERE id = ?", {uid, run.id});
        return {source_id, run.id, Merged::added};
    }
    const Merged outcome = compare(target.load(known), run);
    if (outcome == Merged::updated) {
        std::optional<RunClaim> claim = RunClaim::attempt(database.file(), *known);
        if (!claim) {
            return {source_id, *known, Merged::running};
        }
        claims.push_back(std::move(*claim));
        run.id = *known;
        target.save(run);
    }
    return {source_id, *known, outcome};
}

/// Takes as many from the front as are quick to write, and one at least.
std::span<const Offer> take_batch(std::span<const Offer>& offers) {
    constexpr std::size_t most_runs = 64;
    constexpr std::int64_t most_steps = 200'000; // some 25,000 rows
    std::size_t count = 0;
    for (std::int64_t steps = 0; count < std::min(offers.size(), most_runs) && steps < most_steps; ++count) {
        steps += offers[count].steps;
    }
    return std::exchange(offers, offers.subspan(count)).first(count);
}

} // namespace

std::string pack(Run run) {
    Store store(Database::in_memory("of a job"));
    run.id = 0;
    store.save(run);
    return store.database().image();
}

Run unpack(std::string_view bytes) {
    return Store(Database::in_memory("of a job", bytes)).load(std::nullopt);
}

Store read_store(const std::filesystem::path& file) {
    if (std::error_code ignored; !is_regular_file(file, ignored)) {
        throw Error(ErrorKind::bad_input, "there is no database " + file.string());
    }
    return Store(Database(file).copy());
}

Store store_to_read(const std::filesystem::path& file) {
    Database database(file);
    return database.is_writable() || is_up_to_date(database) ? Store(std::move(database))
                                                             : Store(database.copy());
}

std::vector<MergedRun> merge(Store& target, Store& source, const MergeChoice& choice) {
    const std::vector<Offer> offers = offers_of(source, choice.runs);
    std::vector<MergedRun> merged;
    for (std::span<const Offer> left = offers; !left.empty();) {
        const std::span<const Offer> batch = take_batch(left);
        std::vector<Run> runs; // loaded while the target is free
        for (const Offer& offer : batch) {
            runs.push_back(choice.change(source.load(offer.id)));
        }
        std::vector<RunClaim> claims;
        target.database().transaction(Database::Access::write, [&] {
            for (std::size_t index = 0; index < batch.size(); ++index) {
                merged.push_back(merge_run(target, std::move(runs[index]), batch[index].uid, claims));
            }
        });
    }
    return merged;
}

} // namespace fuselab::bench
