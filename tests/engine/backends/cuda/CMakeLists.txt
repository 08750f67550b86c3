if(FUSELAB_HAS_CUDA)
    fuselab_test(cuda_backend USES fuselab::cuda fuselab::cuda_kernels)
endif()
