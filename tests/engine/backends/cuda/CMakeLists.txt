if(FUSELAB_HAS_CUDA)
    fuselab_test(cuda_backend USES fuselab::cuda fuselab::cuda_kernels)
    fuselab_python_test(CudaKernels.TensorCores tensor_cores_test.py HEAVY ENVIRONMENT NVCC=${CMAKE_CUDA_COMPILER})
endif()
