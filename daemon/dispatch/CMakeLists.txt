ackmq_folder(PUBLIC ackmq::protocol ackmq::storage)
