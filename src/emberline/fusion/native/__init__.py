"""The native engine: runs the compiler's kernels over a task's batches, and gives Python the records that they leave.

`transform` and `reduce` import the compiler only once compiling pays.
"""
