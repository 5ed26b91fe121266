ackmq_folder(PUBLIC ackmq::support PRIVATE external::rocksdb)
