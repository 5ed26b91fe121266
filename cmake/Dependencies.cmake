# C++ libraries are linked statically or used from their headers, so that the process holds one
# C++ runtime. C libraries stay shared, and get Debian's updates.
find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(RocksDB CONFIG REQUIRED)

# These packages' own CMake targets name shared libraries.
find_library(SNAPPY_ARCHIVE libsnappy.a REQUIRED)
find_library(YAML_CPP_ARCHIVE libyaml-cpp.a REQUIRED)
find_library(JEMALLOC_ARCHIVE libjemalloc_pic.a REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(SPDLOG_INCLUDE_DIR spdlog/spdlog.h REQUIRED)

add_library(external::rocksdb INTERFACE IMPORTED)
target_link_libraries(external::rocksdb INTERFACE
  $<TARGET_FILE:RocksDB::rocksdb> ${SNAPPY_ARCHIVE}
  ZLIB::ZLIB BZip2::BZip2 lz4::lz4 zstd::zstd Threads::Threads)

add_library(external::yaml INTERFACE IMPORTED)
target_link_libraries(external::yaml INTERFACE ${YAML_CPP_ARCHIVE})

add_library(external::asio INTERFACE IMPORTED)
target_include_directories(external::asio INTERFACE ${ASIO_INCLUDE_DIR})
target_compile_definitions(external::asio INTERFACE ASIO_NO_DEPRECATED)
target_link_libraries(external::asio INTERFACE Threads::Threads)

add_library(external::spdlog INTERFACE IMPORTED)
target_include_directories(external::spdlog INTERFACE ${SPDLOG_INCLUDE_DIR})
target_compile_definitions(external::spdlog INTERFACE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
