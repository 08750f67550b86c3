fuselab_test(github USES fuselab::github fuselab::stats)

foreach(suite Verdicts Trust Faults Retries Sandbox Action Workflow)
    fuselab_python_test(Watch.${suite} watch_test.py HEAVY ARGUMENTS ${suite})
endforeach()
