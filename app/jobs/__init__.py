"""Background threads, and the live prediction that runs on one of them."""
