fuselab_library(cpu_kernels PUBLIC fuselab::formats)
target_compile_options(fuselab_cpu_kernels PRIVATE ${cpu_options})
# Each file compiles the same headers for another instruction set, so no two may share a translation unit.
set_target_properties(fuselab_cpu_kernels PROPERTIES UNITY_BUILD OFF)
