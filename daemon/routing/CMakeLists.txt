ackmq_folder(PUBLIC ackmq::dispatch)
