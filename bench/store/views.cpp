#include "bench/store/views.hpp"

#include <fmt/format.h>

namespace fuselab::bench {
namespace {

/// The product that an arm's reply to `load` names. When llama.cpp shows one card as several devices it adds
/// "(physical device 0, virtual device 1)", and that is still the same card.
std::string product_in(std::string_view reply) {
    return fmt::format("substr({0}, 1, instr({0} || {1}, {1}) - 1)",
                       fmt::format("json_extract({}, '$.gpu')", reply), "' (physical device'");
}

} // namespace

// A cell that never loaded does not know its GPU, and takes that of the run's other cells. It takes their
// processor only if it asked for the same devices.
void create_views(Database& database) {
    database.script(fmt::format(
        R"(
CREATE INDEX IF NOT EXISTS cells_on_gpus ON cells (run, host) WHERE base_loaded LIKE '%"gpu":%';
CREATE INDEX IF NOT EXISTS cells_on_cpus ON cells (run, host) WHERE base_loaded LIKE '%"devices":"CPU%';

DROP VIEW IF EXISTS results;
CREATE VIEW results AS
SELECT c.run, c.cell, r.started, r.title, coalesce(nullif(c.host, ''), json_extract(r.machine, '$.host')) AS host,
       coalesce({patch_gpu}, {base_gpu},
                CASE WHEN coalesce(json_extract(c.patch_loaded, '$.devices'), json_extract(c.base_loaded, '$.devices'),
                                   json_extract(c.settings, '$.devices')) LIKE 'CPU%'
                     THEN {cpu} END,
                (SELECT {other_gpu} FROM cells o INDEXED BY cells_on_gpus
                 WHERE o.run = c.run AND o.host = c.host AND o.base_loaded LIKE '%"gpu":%' LIMIT 1),
                (SELECT {cpu} FROM cells o INDEXED BY cells_on_cpus
                 WHERE o.run = c.run AND o.host = c.host AND o.base_loaded LIKE '%"devices":"CPU%'
                   AND json_extract(o.settings, '$.devices') IS json_extract(c.settings, '$.devices')),
                'Unnamed device' || coalesce(' of ' || json_extract(r.machine, '$.host'), '')) AS gpu,
       b.text AS base_arm, p.text AS patch_arm,
       json_extract(b.facts, '$.commit') AS base_commit, json_extract(p.facts, '$.commit') AS patch_commit,
       b.environment AS base_environment, p.environment AS patch_environment,
       c.model, c.test, CASE c.benchmark WHEN '' THEN 'tokens/s' ELSE 'seconds' END AS unit,
       coalesce(json_extract(c.settings, '$.devices'), json_extract(c.patch_loaded, '$.devices'),
                json_extract(c.base_loaded, '$.devices')) AS devices,
       json_extract(c.settings, '$.tensor_split') AS tensor_split, c.settings, c.status,
       r.verdict AS run_verdict, r.finished, r.delta_percent,
       CASE WHEN r.verdict IN ('wrong', 'broken') AND j.verdict IS NOT NULL AND (c.run, c.patch_arm) IN (
                SELECT o.run, o.patch_arm FROM checks k JOIN cells o USING (run, cell) WHERE k.status = 'failed')
            THEN r.verdict ELSE j.verdict END AS verdict,
       j.below_delta, j.base, j.patch, e.change_percent, e.low_percent, e.high_percent,
       (SELECT count(*) FROM blocks k WHERE k.run = c.run AND k.cell = c.cell) AS rounds
FROM runs r
JOIN cells c ON c.run = r.id
LEFT JOIN arms b ON b.run = c.run AND b.arm = c.base_arm
LEFT JOIN arms p ON p.run = c.run AND p.arm = c.patch_arm
LEFT JOIN judgements j ON j.run = c.run AND j.cell = c.cell AND c.status = 'ok'
LEFT JOIN estimates e ON e.run = j.run AND e.cell = j.cell AND e.series = j.decided_by;

DROP VIEW IF EXISTS rounds;
CREATE VIEW rounds AS
SELECT run, cell, block AS round, first_arm, work, count(*) AS slices,
       sum(base_seconds) AS base_seconds, sum(patch_seconds) AS patch_seconds, change_percent
FROM blocks JOIN slices USING (run, cell, block)
GROUP BY run, cell, block;

DROP VIEW IF EXISTS kernel_changes;
CREATE VIEW kernel_changes AS
SELECT run, cell, kernel, max(source) AS source,
       total(CASE side WHEN 'base' THEN 1.0 * count / steps END) AS base_per_step,
       total(CASE side WHEN 'patch' THEN 1.0 * count / steps END) AS patch_per_step
FROM launches JOIN censuses USING (run, cell, side)
GROUP BY run, cell, kernel
HAVING base_per_step != patch_per_step;

DROP VIEW IF EXISTS check_results;
CREATE VIEW check_results AS
SELECT run, cell, r.gpu, r.patch_arm, r.model, k.name, k.status, k.first_difference, k.summary, k.figures
FROM checks k JOIN results r USING (run, cell);
)",
        fmt::arg("cpu", "coalesce('CPU ' || nullif(json_extract(r.machine, '$.cpu'), ''), 'CPU')"),
        fmt::arg("patch_gpu", product_in("c.patch_loaded")),
        fmt::arg("base_gpu", product_in("c.base_loaded")),
        fmt::arg("other_gpu", product_in("o.base_loaded"))));
}

} // namespace fuselab::bench
