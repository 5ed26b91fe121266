ackmq_folder(PUBLIC ackmq::support)
