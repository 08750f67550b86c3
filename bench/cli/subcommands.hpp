// Every subcommand. Each is made in a file of its own, NAME_command.cpp.
#pragma once

#include "bench/cli/subcommand.hpp"

namespace fuselab::bench {

Subcommand run_command();
Subcommand show_command();
Subcommand check_command();
Subcommand calibrate_command();
Subcommand doctor_command();
Subcommand merge_command();
Subcommand job_command();
Subcommand census_command();
Subcommand explain_command();
Subcommand model_command();
Subcommand import_command();
Subcommand compare_command();
Subcommand cache_command();
Subcommand completion_command();
Subcommand report_command();
Subcommand summary_command();
Subcommand history_command();
Subcommand export_command();
Subcommand bisect_command();
Subcommand watch_command();

} // namespace fuselab::bench
