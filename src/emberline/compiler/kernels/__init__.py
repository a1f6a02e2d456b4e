"""The kernels: the loops over whole batches, into which users' functions and the primitives are compiled."""
