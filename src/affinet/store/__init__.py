"""What is kept on disk: the log of batches, snapshots, and the data folder that holds both."""
