fuselab_library(gguf PUBLIC fuselab::formats PRIVATE fmt::fmt)
set_source_files_properties(stand_ins.cpp PROPERTIES COMPILE_OPTIONS -O2) # it converts whole matrices
