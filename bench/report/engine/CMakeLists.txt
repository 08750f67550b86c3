fuselab_library(engine_report PUBLIC fuselab::explain fuselab::report)
