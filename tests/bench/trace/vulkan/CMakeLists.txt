fuselab_test(vulkan HEAVY USES fuselab::arms fuselab::trace fuselab::synthetic)
