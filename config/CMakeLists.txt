ackmq_folder(PUBLIC ackmq::support PRIVATE CLI11::CLI11 external::yaml)
