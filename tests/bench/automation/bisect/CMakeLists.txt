fuselab_test(bisect USES fuselab::bisect)
fuselab_python_test(Bisect.OnARealRepository bisect_test.py HEAVY
                    ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/bench/automation/github)
