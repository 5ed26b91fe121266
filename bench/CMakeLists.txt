add_executable(failure-loads client.cpp failure_loads.cpp)
target_link_libraries(failure-loads PRIVATE ackmq::protocol)
