ackmq_folder(PUBLIC ackmq::routing ackmq::access)
