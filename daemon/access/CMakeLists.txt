ackmq_folder(PUBLIC ackmq::protocol PRIVATE OpenSSL::Crypto)
