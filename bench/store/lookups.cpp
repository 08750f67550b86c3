#include "bench/store/lookups.hpp"

#include "bench/store/json_columns.hpp"
#include "bench/store/schema.hpp"

#include <array>
#include <map>

namespace fuselab::bench {

std::vector<AskedRun> asked_runs(Database& database, const std::filesystem::path& folder) {
    std::vector<AskedRun> runs;
    database.for_each("SELECT id, settings FROM runs ORDER BY folder = ? DESC, id DESC", {folder.string()},
                      [&](Row& row) {
                          AskedRun& run = runs.emplace_back(AskedRun{row.integer()});
                          from_column(row.text(), run.settings);
                      });
    return runs;
}

std::vector<std::optional<double>> earlier_figures(const std::filesystem::path& file, const Run& run) {
    std::vector<std::optional<double>> figures(run.cells.size());
    if (std::error_code absent; !exists(file, absent)) {
        return figures;
    }
    Database database(file);
    if (!has_tables(database)) {
        return figures;
    }
    std::multimap<std::array<std::string, 4>, std::size_t> wanted;
    for (std::size_t index = 0; const Cell& cell : run.cells) {
        wanted.insert(
            {{cell.model, cell.test.name(), to_column(cell.settings), run.arm(cell, Side::base).text},
             index++});
    }
    database.for_each(R"(
SELECT c.model, c.test, c.settings, a.text, j.base
FROM judgements j JOIN cells c USING (run, cell) JOIN arms a ON a.run = c.run AND a.arm = c.base_arm
ORDER BY j.run)",
                      {}, [&](Row& row) {
                          const auto [first, end] =
                              wanted.equal_range({row.text(), row.text(), row.text(), row.text()});
                          const double figure = row.real();
                          for (auto match = first; match != end; ++match) {
                              figures[match->second] = figure;
                          }
                      });
    return figures;
}

} // namespace fuselab::bench
