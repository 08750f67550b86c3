#include "bench/analysis/step_file.hpp"
#include "bench/report/step/step_report.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuselab::fuzz {

void read_trace(std::string_view bytes) {
    const std::vector<bench::analysis::Pattern> patterns{{"SQR", "SILU"}};
    bench::Accounts accounts;
    for (bench::analysis::Step& step : bench::analysis::read_steps(bytes)) {
        const bench::analysis::Account& account = accounts.emplace_back(std::move(step), patterns);
        std::size_t placed = 0;
        for (const bench::analysis::Group& group : account.placement.groups()) {
            placed += group.nodes.size();
        }
        insist(placed == account.graph.nodes().size(), "each node is in one group");
        insist(!bench::layer_drawing(account, std::nullopt).empty(), "a step can be drawn");
    }
    insist(!bench::steps_document(accounts, std::nullopt).empty(), "a step has an account");
}

} // namespace fuselab::fuzz
