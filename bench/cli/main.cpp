#include "bench/cli/program.hpp"
#include "bench/cli/subcommands.hpp"

int main(int argc, char** argv) {
    using namespace fuselab::bench;
    return run_program({run_command(),     show_command(),    check_command(),      summary_command(),
                        history_command(), report_command(),  export_command(),     calibrate_command(),
                        doctor_command(),  merge_command(),   bisect_command(),     watch_command(),
                        census_command(),  explain_command(), model_command(),      import_command(),
                        compare_command(), cache_command(),   completion_command(), job_command()},
                       {argv + 1, argv + argc});
}
