fuselab_library(blocks PUBLIC fuselab::model_file fuselab::plan)
