ackmq_folder(PUBLIC ackmq::connection PRIVATE external::asio)
