find_package(SQLite3 REQUIRED)

fuselab_test(store USES fuselab::store fuselab::system)
target_include_directories(store_test SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
fuselab_python_test(Store.ReleasedDatabases released_test.py)
fuselab_python_test(Store.Kills kills_test.py)
fuselab_python_test(Store.Growth growth_test.py HEAVY)
