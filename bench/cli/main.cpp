#include "bench/cli/program.hpp"
#include "bench/cli/subcommands.hpp"

int main(int argc, char** argv) {
    using namespace fuselab::bench;
    std::vector<Subcommand> subcommands;
    subcommands.push_back(run_command());
    subcommands.push_back(show_command());
    subcommands.push_back(check_command());
    subcommands.push_back(summary_command());
    subcommands.push_back(history_command());
    subcommands.push_back(report_command());
    subcommands.push_back(export_command());
    subcommands.push_back(calibrate_command());
    subcommands.push_back(doctor_command());
    subcommands.push_back(merge_command());
    subcommands.push_back(bisect_command());
    subcommands.push_back(watch_command());
    subcommands.push_back(census_command());
    subcommands.push_back(explain_command());
    subcommands.push_back(model_command());
    subcommands.push_back(import_command());
    subcommands.push_back(compare_command());
    subcommands.push_back(cache_command());
    subcommands.push_back(completion_command());
    subcommands.push_back(job_command());
    return run_program(std::move(subcommands), {argv + 1, argv + argc});
}
