// The real program on a sweep of scripted workers, which a test can hold at a chosen block.
#pragma once

#include "bench/store/store.hpp"
#include "bench/system/interrupt.hpp"
#include "tests/bench/cli/fuselab_program.hpp"

#include <fstream>

namespace fuselab::bench {

class SweepProgram : public FuselabProgram {
protected:
    /// Two groups of one cell. A worker stalls in any block from the third on while the file `hold` exists,
    /// and says so by writing its process id to `held`. Times depend on the seed, so every block is its own.
    [[nodiscard]] std::string sweep(int blocks) const {
        write_file(path("steady.sh"), R"(
            while read -r request; do
                case $request in
                *'"op":"load"'*) echo '{"ok":true}' ;;
                *'"op":"time"'*)
                    seed=${request#*'"seed":'}; seed=${seed%%[,\}]*}
                    while [ "$seed" -ge 3 ] && [ -e hold ]; do echo $$ >>held; sleep 0.1; done
                    echo "{\"seconds\":0.1$seed$1}" ;;
                *) echo '{"error":"unsupported"}' ;;
                esac
            done)");
        return "run --base 'worker:sh steady.sh 9' --patch 'worker:sh steady.sh 1' -m any -p 0 -n 1 -ub 1,2 "
               "--schedule launch "
               "--checks none --no-census --delta 50 --precision 1e-9 --max-blocks " +
               std::to_string(blocks);
    }

    [[nodiscard]] std::filesystem::path path(const std::string& name) const { return folder.path() / name; }
    [[nodiscard]] bench::Run stored() const { return Store(path("runs.db")).load(std::nullopt); }

    /// The limit is only for a test that has gone wrong.
    static bool eventually(const std::function<bool()>& holds) {
        const Deadline limit = deadline_in(120);
        while (!holds() && Deadline::clock::now() < limit) {
            pause_for(0.02);
        }
        return holds();
    }

    [[nodiscard]] std::set<int> held_workers() const {
        std::ifstream file(path("held"));
        return {std::istream_iterator<int>(file), {}};
    }

    [[nodiscard]] bool held_workers_end() const {
        return eventually([&] {
            return std::ranges::all_of(held_workers(), [](int pid) {
                std::string stat;
                std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), stat);
                return stat.empty() || stat.find(") Z ") != std::string::npos;
            });
        });
    }

    /// The blocks of `before` must be the first of the stored run's, which must be whole.
    void expect_whole(const bench::Run& before, std::size_t blocks) const {
        const bench::Run run = stored();
        EXPECT_TRUE(run.finished);
        EXPECT_EQ(run.id, 1);
        for (const Cell& cell : run.cells) {
            EXPECT_FALSE(cell.failed()) << cell.failures.base.value_or(Failure{}).message;
            EXPECT_EQ(cell.blocks.size(), blocks);
        }
        expect_kept(before, run);
    }

    static void expect_kept(const bench::Run& before, const bench::Run& after) {
        for (const Cell& cell : before.cells) {
            EXPECT_EQ(std::ranges::mismatch(cell.blocks, after.cells.at(cell.id - 1).blocks).in1,
                      cell.blocks.end());
        }
    }
};

} // namespace fuselab::bench
