fuselab_library(sweep PUBLIC fuselab::schedule fuselab::trace PRIVATE fuselab::step_report)
