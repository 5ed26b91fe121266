ackmq_folder(PUBLIC Boost::headers PRIVATE external::spdlog OpenSSL::Crypto)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS ACKMQ_VERSION="${PROJECT_VERSION}")
