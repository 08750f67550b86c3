# Run at every build: writes the commit of the checkout SOURCE to FILE, which runs then record. Sources that are no
# checkout of their own, as from a tarball, leave no file.
file(REMOVE ${FILE})
if(EXISTS ${SOURCE}/.git)
    execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=40 --exclude=*
                    OUTPUT_VARIABLE commit RESULT_VARIABLE status ERROR_QUIET)
    if(status EQUAL 0)
        file(WRITE ${FILE} ${commit})
    endif()
endif()
