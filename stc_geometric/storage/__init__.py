"""What is not about skeletons: stored files, archives, downloads, locks and cache keys."""
