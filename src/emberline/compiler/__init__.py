"""Compiles users' functions to machine code: proven source -> typed IR -> LLVM IR -> a cached kernel."""
