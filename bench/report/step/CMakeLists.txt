fuselab_library(step_report PUBLIC fuselab::analysis fuselab::report)
