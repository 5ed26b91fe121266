add_subdirectory(dispatch)
add_subdirectory(routing)
add_subdirectory(access)
add_subdirectory(connection)
add_subdirectory(net)

add_executable(ackmq main.cpp)
target_link_libraries(ackmq PRIVATE ackmq::config ackmq::net)

# Messages are allocated and freed in bursts, which outrun glibc's per-thread cache. The sanitizers
# bring their own allocator.
if(NOT ACKMQ_SANITIZERS)
  target_link_libraries(ackmq PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${JEMALLOC_ARCHIVE}>)
endif()
