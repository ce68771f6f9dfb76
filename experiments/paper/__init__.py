"""The experiments of the ConvexTok paper, on a corpus that two cores can handle. See README.md."""
