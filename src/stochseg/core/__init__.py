"""What every other part rests on: images and their geometry, kernels, threads, jobs and digests."""
